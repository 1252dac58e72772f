"""Samplers. They know nothing of stars: the prior is always a standard normal."""
