"""The `[training]` table of a recipe."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, field_serializer

from starsweep.models.installed import find_folder
from starsweep.models.manifest import Manifest
from starsweep.schema import Schema

if TYPE_CHECKING:
    from starsweep.models.model_set import ModelSet

Activation = Literal["silu", "relu"]
Optimiser = Literal["soap", "adam"]
Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=2048)], ...], Field(min_length=1, max_length=16)
]
BatchSize = Annotated[int, Field(ge=1, le=100_000)]
Steps = Annotated[int, Field(ge=1, le=10_000_000)]
_SHIPPED = "default"


class Training(Schema):
    """`hidden` gives the widths of the hidden layers. A `direct` network gives the values of
    the grid with no structure of Starsweep's between. `patience` is in steps."""

    hidden: Widths
    batch_size: BatchSize
    steps: Steps = 20_000
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.01
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    activation: Activation = "silu"
    optimiser: Optimiser = "soap"
    direct: bool = False
    patience: Steps | None = None
    start_from: Annotated[str, Field(min_length=1)] | None = None
    # How a run is carried out is no part of its result, so stages and cards leave these out.
    accelerator: Literal["cpu", "cuda", "mps"] = Field(default="cpu", exclude=True)
    devices: int = Field(default=1, ge=1, le=64, exclude=True)
    wandb: str | None = Field(default=None, pattern=r"^[\w .-]{1,100}$", exclude=True)

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """What a Lightning module records of these settings, as plain values."""
        names = {"hidden", "learning_rate", "activation", "optimiser", "direct"}
        return self.model_dump(mode="json", include=names)

    @property
    def starting_models(self) -> ModelSet | None:
        from starsweep.models.model_set import ModelSet

        if self.start_from is None:
            return None
        return ModelSet() if self.start_from == _SHIPPED else ModelSet(self.start_from)

    @field_serializer("start_from", when_used="json-unless-none")
    def _by_content(self, _: str) -> str:
        models = self.starting_models
        assert models
        hashes = "".join(sorted(file.sha256 for file in models.manifest.model_files))
        return f"{models.manifest.name} {hashlib.sha256(hashes.encode()).hexdigest()[:16]}"

    def located(self, folder: Path) -> Self:
        """With `start_from` as a folder relative to `folder`, or else a set's name."""
        if self.start_from is None:
            return self
        path = folder / Path(self.start_from).expanduser()
        if not path.is_dir() and self.start_from == _SHIPPED:
            return self
        path = path if path.is_dir() else find_folder(self.start_from)
        Manifest.load(path)
        return self.model_copy(update={"start_from": str(path.absolute())})


class SpectrumTraining(Training):
    """`components` is the most rows that the basis may have, the mean spectrum included.
    `infill` is the most spectra to interpolate between those of the grid."""

    hidden: Widths = (128, 128, 128)
    batch_size: BatchSize = 256
    components: Annotated[int, Field(ge=2, le=1024)] = 96
    infill: Annotated[int, Field(ge=0, le=10_000_000)] = 20_000


class PhotometryTraining(Training):
    hidden: Widths = (64, 64, 64, 64, 64, 32)
    batch_size: BatchSize = 512


class TrainingRecipe(Schema):
    spectra: SpectrumTraining = SpectrumTraining()
    photometry: PhotometryTraining = PhotometryTraining()

    def located(self, folder: Path) -> Self:
        return self.model_copy(update={name: table.located(folder) for name, table in self})
