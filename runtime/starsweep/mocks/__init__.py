"""Simulated stars, made by the forward model that fits them but without any sampler."""
