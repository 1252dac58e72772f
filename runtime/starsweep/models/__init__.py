"""Model sets: emulators and tracks."""
