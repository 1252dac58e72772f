"""Priors on any quantity. The units are those of `starsweep.quantities`."""
