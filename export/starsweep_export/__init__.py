"""Export of trained emulators as model sets."""
