"""The forward model, from a star's parameters to what a telescope sees."""
