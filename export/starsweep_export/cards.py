"""What the cards of built and imported parts share."""

from collections.abc import Iterable
from pathlib import Path

from starsweep.models.domain import Domain
from starsweep.models.manifest import Card, Credit
from starsweep_export.folder import store
from starsweep_grids.sources import Source
from starsweep_grids.tracks import TrackRecipe

_UNITS = {
    "teff": "K",
    "logg": "log10(cm/s2)",
    "feh": "dex",
    "afe": "dex",
    "vmic": "km/s",
    "av": "mag",
    "rv": "",
    "vmacro": "km/s",
    "c12_c13": "",
}
# A fit has these labels even if an emulator does not, and its spectra then ignore them.
_IGNORED_RANGES = {"afe": (-0.2, 0.6), "vmic": (0.3, 3.0)}


def with_units(labels: Iterable[str]) -> dict[str, str]:
    return {name: _UNITS.get(name, "dex") for name in labels}


def with_ignored(domain: Domain) -> Domain:
    """A spectrum emulator's domain, with a range for each label that it ignores."""
    ignored = {name: ends for name, ends in _IGNORED_RANGES.items() if name not in domain.ranges}
    return domain.model_copy(update={"ranges": domain.ranges | ignored})


def credits_of(sources: Iterable[Source]) -> tuple[Credit, ...]:
    return tuple(
        Credit(source=f"{each.project} {each.version}", sha256=each.sha256, credit=each.credit)
        for each in sources
    )


def tracks_card(recipe: TrackRecipe, table: Path) -> Card:
    """`table` is in the new set's folder."""
    return Card(
        file=store(table),
        recipe={"tracks": recipe.model_dump(mode="json")},
        sources=credits_of(recipe.sources),
        notes=recipe.notes,
    )
