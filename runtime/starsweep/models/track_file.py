"""The file of a track table: rounded to integers and differenced, which compresses well."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.files import create_hdf5, open_hdf5

_KIND, _VERSION = "tracks", 1
# Age is stored as ln(its increments), which keeps a year-long step of a 10 Gyr star, and mass as
# the share of the initial mass that is left.
_QUANTA = {
    "age": 2e-4,
    "log_teff": 2e-5,
    "log_luminosity": 1e-4,
    "mass": 2e-5,
    "feh": 1e-4,
    "afe": 1e-4,
}


def write_tracks(
    path: Path, axes: Mapping[str, Array], columns: Mapping[str, Array], oldest: float
) -> None:
    """Write the arguments of `Tracks`."""
    present = np.isfinite(columns["age"])
    stored = dict(columns) | {
        "age": np.log(np.diff(columns["age"], prepend=0)),
        "mass": columns["mass"] / axes["mass_initial"][:, None],
    }
    with create_hdf5(path, _KIND, _VERSION) as file:
        file.attrs["oldest"] = oldest
        file["lengths"] = present.sum(axis=-1, dtype=np.int32)
        for name, nodes in axes.items():
            file[f"axes/{name}"] = nodes
        for name, column in stored.items():
            counts = np.rint(np.where(present, column, 0) / _QUANTA[name])
            steps = np.where(present, np.diff(counts, prepend=0), 0).astype(np.int32)
            dataset = file.create_dataset(
                f"columns/{name}",
                data=steps,
                chunks=(1, *steps.shape[1:]),
                shuffle=True,
                compression=9,
            )
            dataset.attrs["quantum"] = _QUANTA[name]


def read_tracks(path: Path) -> tuple[dict[str, Array], dict[str, Array], float]:
    """The axes, the columns and the oldest age that `write_tracks` was given."""
    with open_hdf5(path, _KIND, _VERSION) as file:
        try:
            axes = {name: nodes[:] for name, nodes in file["axes"].items()}
            columns = {
                name: steps[:].cumsum(axis=-1, dtype=np.int32) * steps.attrs["quantum"]
                for name, steps in file["columns"].items()
            }
            columns["mass"] *= axes["mass_initial"][:, None]
            columns["age"] = np.exp(columns["age"]).cumsum(axis=-1)
            columns["age"][np.arange(len(axes["eep"])) >= file["lengths"][:][..., None]] = np.nan
            return axes, columns, float(file.attrs["oldest"])
        except (KeyError, OSError) as error:
            raise StarsweepError(f"{path}: the track table is damaged ({error})") from error
