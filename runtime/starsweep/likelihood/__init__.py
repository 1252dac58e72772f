"""One likelihood term for each kind of observation."""
