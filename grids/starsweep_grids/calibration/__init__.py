"""Calibration on reference stars, whose parameters are known by other means."""
