"""All that is done to a spectrum before sampling: cleaning, a first fit, and shortcuts."""
