"""Readers of model atmospheres, one to a format."""
