"""The grid of noiseless BP/RP spectra that the emulator learns."""

from pathlib import Path

import numpy as np

from starsweep.arrays import Array
from starsweep.files import create_hdf5
from starsweep.models.domain import Domain
from starsweep.xp.labels import LABELS, USUAL_RV, usual_alpha
from starsweep_grids.sampling import sobol_labels
from starsweep_grids.subsets import draw_subsets
from starsweep_grids.xp.observer import Observer
from starsweep_grids.xp.recipe import GridRecipe

FORMAT_VERSION = 1
KIND = "BP/RP grid"
# Most stars are dwarfs, and most fits hold [α/Fe] and Rv at their usual values.
_COMMON = {"teff": (3000, 10_000), "logg": (3.7, 5.4), "feh": (-2.6, 0.5)}
_COMMON_SHARE, _USUAL_SHARE = 0.45, 0.7


def _common(domain: Domain) -> Domain:
    ranges = dict(domain.ranges)
    for name, ends in _COMMON.items():
        low, high = np.clip(ends, *ranges[name])
        ranges[name] = (low, high) if low < high else ranges[name]
    return domain.model_copy(update={"ranges": ranges})


def grid_labels(recipe: GridRecipe) -> dict[str, Array]:
    domain, names, common = recipe.domain, list(LABELS), int(_COMMON_SHARE * recipe.count)
    rng = np.random.default_rng(recipe.seed)
    rows = np.vstack(
        [
            sobol_labels(domain, names, recipe.count - common, recipe.seed),
            sobol_labels(_common(domain), names, common, recipe.seed + 1),
        ]
    )
    labels = dict(zip(names, rng.permutation(rows).T, strict=True))
    for name, usual in (("afe", usual_alpha(labels["feh"])), ("rv", USUAL_RV)):
        held = np.where(rng.random(recipe.count) < _USUAL_SHARE, usual, labels[name])
        labels[name] = held.clip(*domain.ranges[name])
    return labels


def build_grid(recipe: GridRecipe, observer: Observer, path: Path) -> None:
    """Write `labels` (n, 6), each row's `subset`, and `values` (n, bands + 1).

    Those are ln of the e⁻/s in each band at G = 0, and then the bolometric correction.
    """
    labels = grid_labels(recipe)
    seen = observer.see(labels)
    with create_hdf5(path, KIND, FORMAT_VERSION) as grid:
        grid["labels"] = np.column_stack(list(labels.values())).astype("f4")
        grid["values"] = np.column_stack([np.log(seen.counts()), seen.correction]).astype("f4")
        grid["subset"] = draw_subsets(recipe.count, recipe.seed).astype("u1")
        grid.attrs.update(label_names=list(LABELS), recipe=recipe.model_dump_json())
