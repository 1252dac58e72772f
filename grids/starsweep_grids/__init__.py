"""Grids of spectra, bolometric corrections and tracks, from published physics."""
