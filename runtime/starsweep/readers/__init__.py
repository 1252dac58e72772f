"""Users' own files: spectra, photometry and catalogues."""

from starsweep.readers.catalogue import Catalogue, Entry, read_catalogue
from starsweep.readers.options import SpectrumOptions
from starsweep.readers.photometry import read_photometry
from starsweep.readers.spectra import read_spectra, read_spectrum
from starsweep.readers.xp import read_xp

__all__ = [
    "Catalogue",
    "Entry",
    "SpectrumOptions",
    "read_catalogue",
    "read_photometry",
    "read_spectra",
    "read_spectrum",
    "read_xp",
]
