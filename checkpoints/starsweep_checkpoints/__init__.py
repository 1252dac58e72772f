"""The shipped model set and the recipes that made it. Data only."""
