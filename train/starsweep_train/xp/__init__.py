"""Training for BP/RP: the forward emulator and the support-vector regressions."""
