"""Training of the emulators."""
