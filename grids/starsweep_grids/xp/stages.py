"""The stages of a BP/RP build that need no training."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from inspect import getfile
from pathlib import Path
from types import ModuleType

from starsweep.files import sha256
from starsweep.models.model_set import ModelSet
from starsweep.xp.instrument import Instrument
from starsweep_grids import dust_laws, sed_choices, sed_table, seds
from starsweep_grids.stages import Stage
from starsweep_grids.xp import grid, instrument, observer, population
from starsweep_grids.xp.recipe import XpRecipe
from starsweep_grids.xp.simulation import Simulator

_EXAMPLES = 4000  # stars from which the coefficients' bands are learnt


def code_of(*modules: ModuleType) -> list[str]:
    """For a stage's inputs, so that a change to these remakes it."""
    return [sha256(Path(getfile(module))) for module in modules]


@dataclass(frozen=True)
class Workshop:
    """Each part is made when it is first used, unless the cache has it.

    The tracks are those of `model_set`.
    """

    recipe: XpRecipe
    model_set: ModelSet

    @cached_property
    def sides(self) -> dict[str, instrument.Side]:
        stage = Stage(
            "xp-sides.h5", [version("gaiaxpy"), instrument.FORMAT_VERSION], instrument.save_sides
        )
        return instrument.load_sides(stage.run())

    @cached_property
    def observer(self) -> observer.Observer:
        return observer.Observer(self.sides, self.recipe.grid)

    @cached_property
    def spectra_inputs(self) -> list[object]:
        """All that the observer's spectra depend on."""
        libraries = map(version, ("gaiaxpy", "astro-sedpy", "dust-extinction"))
        code = code_of(seds, sed_choices, sed_table, dust_laws, instrument, observer, grid)
        return [self.recipe.grid.model_dump(mode="json"), *libraries, *code]

    @cached_property
    def instrument_file(self) -> Path:
        def make(path: Path) -> None:
            labels = grid.grid_labels(self.recipe.grid.model_copy(update={"count": _EXAMPLES}))
            examples = self.observer.see(labels).samples
            instrument.build_instrument(self.sides, examples, self.recipe.noise).save(path)

        return Stage("instrument.h5", self.spectra_inputs, make).run()

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.sides, Instrument.load(self.instrument_file, self.recipe.noise))

    @cached_property
    def grid_file(self) -> Path:
        def make(path: Path) -> None:
            grid.build_grid(self.recipe.grid, self.observer, path)

        return Stage("xp-grid.h5", self.spectra_inputs, make).run()

    @cached_property
    def population_inputs(self) -> list[object]:
        domain = self.recipe.grid.domain.model_dump(mode="json")
        return [domain, self.model_set.manifest.tracks.file.sha256, *code_of(population)]

    @cached_property
    def hr_diagram_file(self) -> Path:
        def make(path: Path) -> None:
            population.build_hr_diagram(self.model_set.tracks, self.recipe.grid.domain).save(path)

        return Stage("hr-diagram.h5", self.population_inputs, make).run()
