"""Fitting every star of a catalogue, on local processes or a Dask cluster."""
