"""Whether a model set's emulators, without their calibration, are as accurate as at export."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError, needs_extra
from starsweep.files import open_hdf5
from starsweep.models.baseline import Baseline, Sample
from starsweep.models.emulators import Labels, PhotometryEmulator, SpectrumEmulator, open_graph
from starsweep.models.manifest import EmulatorCard, Errors
from starsweep.models.model_set import ModelSet
from starsweep.xp.models import BASELINE_KIND, FORMAT_VERSION, XpModels

# The same graph on the same rows differs between machines only by float32's rounding.
MARGIN, COLUMN_ROUNDING = 1.002, 1e-5
_SAME_FLUX = 1e-4  # well above float32's rounding
_SAME_WAVELENGTH = 1e-9  # relative
_XP_MARGIN = 2.0  # on the test set's errors, for BP/RP models that state no limits
_FALSE_ALARMS = 1e-3  # the share of fresh samples that a sound emulator fails


@dataclass(frozen=True)
class Measurement:
    """One emulator's absolute errors on one sample, and what is wrong with them."""

    emulator: str
    against: str  # "stored" or "fresh"
    rows: int
    errors: dict[str, float]
    limits: Errors | None
    failures: tuple[str, ...]


def error_figures(size: Array) -> dict[str, float]:
    """The fields of `Errors`, from absolute errors of any shape. They may be NaN."""
    with np.errstate(invalid="ignore"):
        median, p99 = np.percentile(size, [50, 99])
    return {"median": float(median), "mean": float(size.mean(dtype=float)), "p99": float(p99)}


def _over_limits(errors: dict[str, float], limits: Errors) -> list[str]:
    return [
        f"the {name} error, {errors[name]:.4g}, is over its limit of {limit:.4g}"
        for name, limit in limits
        if not errors[name] <= limit
    ]


class _Checker:
    """For one emulator. Every comparison is written so that NaN fails it."""

    def __init__(
        self, title: str, emulator: SpectrumEmulator | PhotometryEmulator, folder: Path
    ) -> None:
        self.title, self.emulator, self.folder = title, emulator, folder
        self.card: EmulatorCard = emulator.card
        if self.card.baseline is None:
            raise StarsweepError(f"{folder}: no references are stored for {title}; export it again")
        self.limits = self.card.baseline.limits
        self.baseline = Baseline.load(self.card.baseline.file.verified_path(folder))

    def _predict(self, rows: Array) -> Array:
        labels: Labels = dict(zip(self.card.labels, rows.T, strict=True))
        if isinstance(self.emulator, SpectrumEmulator):
            return self.emulator.flux(labels)
        return self.emulator.corrections(labels)

    def _size(self, sample: Sample) -> Array:
        found = self._predict(sample.labels)
        if found.shape != sample.values.shape:
            raise StarsweepError(
                f"{self.folder}: {self.title} has {found.shape[1]} pixels or bands, and its "
                f"references {sample.values.shape[1]}"
            )
        return np.asarray(np.abs(found - sample.values))

    def _column_failures(self, size: Array) -> Iterator[str]:
        """A fault in one band or a few pixels hardly moves the overall figures.

        Damage can also happen to lower errors, so each is held to its value at export.
        """
        mean = size.mean(axis=0, dtype=float)
        exported = (self.baseline.column_limits - COLUMN_ROUNDING) / MARGIN
        drift = mean - exported
        if count := np.count_nonzero(~(np.abs(drift) <= COLUMN_ROUNDING)):
            worst = np.argmax(np.abs(drift))
            if isinstance(self.emulator, SpectrumEmulator):
                where = f"pixels, most at {self.baseline.wavelength[worst]:.2f} Å"
            else:
                where = f"bands, most in {self.emulator.bands[worst]}"
            yield (
                f"the mean error has moved in {count} of {len(mean)} {where} "
                f"({mean[worst]:.5g} for {exported[worst]:.5g})"
            )

    def _graph_failures(self) -> Iterator[str]:
        """Other programs run the whole graph, of which a fit takes only the basis and pixels."""
        if not isinstance(self.emulator, SpectrumEmulator):
            return
        name, labels = self.card.file.name, self.baseline.labels
        (flux,) = open_graph(self.folder / name).run(["flux"], {"labels": labels})
        if not (gap := np.abs(flux - self._predict(labels)).max()) <= _SAME_FLUX:
            yield f"the flux of {name} differs by {gap:.2g} from that of its coefficients"
        if not np.allclose(self.emulator.wavelength, self.baseline.wavelength, _SAME_WAVELENGTH):
            yield f"the wavelengths of {name} are not those of the references"

    def stored(self) -> Measurement:
        size = self._size(self.baseline.sample)
        errors = error_figures(size[:, self.baseline.pooled])
        failures = _over_limits(errors, self.limits)
        failures += [*self._column_failures(size), *self._graph_failures()]
        return Measurement(self.title, "stored", len(size), errors, self.limits, tuple(failures))

    def fresh(self, sample: Sample) -> Measurement:
        """Errors differ tenfold from star to star, so a few new ones are judged by their ranks."""
        from scipy.stats import mannwhitneyu

        size = self._size(sample)[:, self.baseline.pooled]
        new, old = size.mean(axis=1), self.baseline.row_errors
        failures = []
        if not np.isfinite(new).all():
            failures.append("it is not finite at some fresh labels")
        elif (chance := mannwhitneyu(new, old, alternative="greater").pvalue) < _FALSE_ALARMS:
            failures.append(
                f"fresh errors are typically {np.median(new) / np.median(old):.2g} times the test "
                f"set's, which has a chance of {chance:.1g}"
            )
        errors = error_figures(size)
        return Measurement(self.title, "fresh", len(size), errors, None, tuple(failures))


def _fresh_sample(checker: _Checker, count: int, seed: int) -> Sample | None:
    """From the toolkit, which the runtime knows only by its entry point."""
    with needs_extra("grids"):
        entry = entry_points(group="starsweep.toolkit")["fresh_sample"]
        make: Callable[[EmulatorCard, Baseline, Path, int, int], Sample | None] = entry.load()
        return make(checker.card, checker.baseline, checker.folder, count, seed)


def check_models(models: ModelSet, *, fresh: int = 0, seed: int = 0) -> list[Measurement]:
    """The stored measurements, then any fresh ones: each of the spectra, then the photometry.

    `fresh` is the number of spectra to synthesise. A damaged or missing file raises an error.
    """
    for file in models.manifest.files:
        file.verified_path(models.folder)
    _ = models.tracks, models.calibrated_spectra  # They must load, though nothing measures them.
    checkers = [
        *(
            _Checker(f"spectrum {name}", each, models.folder)
            for name, each in models.spectra.items()
        ),
        _Checker("photometry", models.photometry, models.folder),
    ]
    measurements = [checker.stored() for checker in checkers]
    if fresh:
        samples = [(each, _fresh_sample(each, fresh, seed)) for each in checkers]
        measurements += [each.fresh(sample) for each, sample in samples if sample is not None]
    return measurements


def check_xp_models(models: XpModels) -> Measurement:
    """The BP/RP emulator on its stored stars. A damaged or missing file raises an error."""
    manifest = models.manifest
    models.verify()
    # They must load, though nothing measures them.
    _ = models.instrument, models.hr_diagram, models.calibration, models.emulator_errors
    for card in manifest.svms:
        models.svm(card)
    with open_hdf5(models.folder / manifest.baseline.name, BASELINE_KIND, FORMAT_VERSION) as file:
        stars = {name: file[name][:] for name in file}
    size = np.abs(models.emulate(stars) - stars["values"])
    errors = error_figures(size)
    loose = {name: _XP_MARGIN * value for name, value in manifest.holdout}
    limits = manifest.limits or Errors(**loose)
    failures = tuple(_over_limits(errors, limits))
    return Measurement("BP/RP", "stored", len(size), errors, limits, failures)
