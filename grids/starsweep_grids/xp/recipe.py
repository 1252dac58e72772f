"""The recipe of a set of BP/RP models."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from starsweep.models.domain import Domain
from starsweep.schema import Schema
from starsweep.xp.noise import Noise
from starsweep_grids.dust_laws import RV_RANGE, DustLaw
from starsweep_grids.sampling import require_inside, require_ranges
from starsweep_grids.sed_table import COVERAGE
from starsweep_grids.training_recipe import BatchSize, Training, Widths

Seed = Annotated[int, Field(ge=0, lt=2**32)]
type Choices[Value] = Annotated[tuple[Value, ...], Field(min_length=1, max_length=20)]
Magnitudes = Annotated[tuple[Annotated[float, Field(ge=0, le=21)], ...], Field(max_length=40)]
_LIMITS = {**COVERAGE.ranges, "av": (0.0, 20.0), "rv": RV_RANGE}
_DEFAULT_DOMAIN = COVERAGE.model_copy(
    update={"ranges": {**COVERAGE.ranges, "logg": (-0.5, 5.5), "av": (0, 10), "rv": (2.3, 5.5)}}
)


class GridRecipe(Schema):
    """`count` is the number of spectra."""

    count: Annotated[int, Field(ge=1000, le=10_000_000)] = 2**18
    seed: Seed = 0
    dust: DustLaw = "G23"
    domain: Domain = _DEFAULT_DOMAIN

    @model_validator(mode="after")
    def _check_domain(self) -> Self:
        require_ranges(self.domain, _LIMITS)
        require_inside(self.domain, COVERAGE, "the SEDs have")
        return self


class XpTraining(Training):
    hidden: Widths = (80, 80, 80, 80)
    batch_size: BatchSize = 512
    direct: Literal[True] = True
    start_from: None = None


class SvmRecipe(Schema):
    """Regressions are trained on `count` stars at each G, after a search on `search_count`.

    `magnitudes` are for simulations, and `real_magnitudes` for spectra with the calibration's
    errors. The search tries each of the lists: the number of principal components, C, γ and ε.
    C and ε are for labels of unit spread, and γ is for inputs of unit mean square length.
    """

    magnitudes: Magnitudes = (9, 15, 17, 18, 18.5, 19, 19.5, 20)
    real_magnitudes: Magnitudes = (13, 16.5, 18.5)
    count: Annotated[int, Field(ge=100, le=20_000)] = 5000
    search_count: Annotated[int, Field(ge=50, le=20_000)] = 700
    components: Choices[Annotated[int, Field(ge=2, le=60)]] = (10, 22)
    penalties: Choices[PositiveFloat] = (2, 12)
    gammas: Choices[PositiveFloat] = (0.15, 0.4, 1)
    epsilons: Choices[Annotated[float, Field(gt=0, le=0.5)]] = (0.02, 0.08)
    seed: Seed = 0


class XpRecipe(Schema):
    """`calibration` is a file that `starsweep calibrate-xp` wrote."""

    name: Annotated[str, Field(min_length=1, max_length=200)] = "custom"
    calibration: Path | None = None
    grid: GridRecipe = GridRecipe()
    noise: Noise = Noise()
    training: XpTraining = XpTraining()
    svm: SvmRecipe = SvmRecipe()

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a TOML file. Its calibration is relative to its folder."""
        recipe = super().read(path)
        located = recipe.calibration and Path(path).parent / recipe.calibration.expanduser()
        return recipe.model_copy(update={"calibration": located})
