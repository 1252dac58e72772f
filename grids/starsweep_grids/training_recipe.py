"""The `[training]` table of a recipe."""

from typing import Annotated

from pydantic import Field

from starsweep.schema import Schema

Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=2048)], ...], Field(min_length=1, max_length=16)
]
BatchSize = Annotated[int, Field(ge=1, le=100_000)]


class Training(Schema):
    """`hidden` gives the widths of the hidden layers."""

    hidden: Widths
    batch_size: BatchSize
    steps: Annotated[int, Field(ge=1, le=10_000_000)] = 20_000
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.01
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


class SpectrumTraining(Training):
    """`components` is the most rows that the basis may have, the mean spectrum included."""

    hidden: Widths = (128, 128, 128)
    batch_size: BatchSize = 256
    components: Annotated[int, Field(ge=2, le=1024)] = 96


class PhotometryTraining(Training):
    hidden: Widths = (64, 64, 64, 64)
    batch_size: BatchSize = 512


class TrainingRecipe(Schema):
    spectra: SpectrumTraining = SpectrumTraining()
    photometry: PhotometryTraining = PhotometryTraining()
