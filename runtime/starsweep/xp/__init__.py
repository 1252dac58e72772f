"""Stellar parameters from Gaia's BP/RP spectra, by the methods of Liu et al. (2012)."""
