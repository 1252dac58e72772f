"""Readers for the formats that line lists come in."""
