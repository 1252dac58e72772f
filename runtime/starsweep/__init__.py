"""Stellar parameters from spectra, photometry and parallaxes."""
