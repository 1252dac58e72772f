"""Gaia's BP/RP instrument, and stars as it sees them."""
