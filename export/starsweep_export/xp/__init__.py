"""Building and exporting a set of BP/RP models."""
