"""The networks and tracks of MINESweeper, ThePayne and The Payne, as a model set."""
