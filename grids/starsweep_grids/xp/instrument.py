"""GaiaXPy's instrument models, reduced to matrices.

Its `simulate` is linear, but takes 20 s a call and cannot give its matrix. So this uses the classes
behind it, which is why the version is pinned.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from starsweep.arrays import Array, Indices
from starsweep.files import create_hdf5, open_hdf5
from starsweep.progress import track
from starsweep.xp.instrument import Instrument
from starsweep.xp.noise import Noise
from starsweep.xp.spectrum import SIDES

FORMAT_VERSION = 1
_KIND = "BP/RP simulator"
# Past these, a pixel has little light or much of it from outside the calibrated 336–1020 nm.
_PIXELS = {"bp": np.arange(48, 14, -1), "rp": np.arange(13, 47)}
SAMPLES_A_PIXEL = 2
BAND_SAMPLES = {side: SAMPLES_A_PIXEL * pixels for side, pixels in _PIXELS.items()}
_RIDGE = 3e-4  # of a spectrum's length: the weakest pattern that may stand in for another


class Side(NamedTuple):
    """The DR4 model of BP or RP, on its 121 half-pixel samples."""

    wavelength: Array  # (w,), nm
    response: Array  # (samples, w): e⁻/s for 1 W/m²/nm at each wavelength
    bases: Array  # (samples, coefficients)

    @property
    def projection(self) -> Array:
        """From samples to coefficients."""
        return np.linalg.pinv(self.bases)


def _mean_side(side: str) -> Side:
    from gaiaxpy.core.config_dispatcher import SimulatorDispatcher
    from gaiaxpy.core.nature import HC
    from gaiaxpy.simulator.instrument.xp_engine import XpEngine
    from gaiaxpy.simulator.model import InstrumentModel
    from gaiaxpy.simulator.sample_density import SampleDensity
    from gaiaxpy.simulator.util.basis_function_util import BasisFunctionUtil
    from gaiaxpy.simulator.util.utils import read_yaml
    from gaiaxpy.simulator.wavelength_density import WavelengthDensity

    files = SimulatorDispatcher().build("dr4")
    model = InstrumentModel(files["model"][side])
    splines = BasisFunctionUtil(files["basis_config"])
    pixels, projection = splines.get_configuration(model.band, SampleDensity.HALFPIX)
    wavelength = WavelengthDensity[f"{side.upper()}_WAVE"].get_wavelength()
    line_spread = read_yaml(files["ext_bases"], key="extlsf")
    engine = XpEngine(model, line_spread, projection, (pixels, wavelength))
    ensemble = list(model.iter_parameters())
    members = track(ensemble, f"{side.upper()} models", len(ensemble))
    total = sum(engine.set_parameters(member).kern for member in members)
    return Side(wavelength, total / len(ensemble) * wavelength / HC, np.linalg.pinv(projection))


def save_sides(path: Path) -> None:
    sides = {side: _mean_side(side) for side in SIDES}
    with create_hdf5(path, _KIND, FORMAT_VERSION) as file:
        for name, side in sides.items():
            file.create_group(name).update(side._asdict())


def load_sides(path: Path) -> dict[str, Side]:
    with open_hdf5(path, _KIND, FORMAT_VERSION) as file:
        return {side: Side(*(file[side][name][:] for name in Side._fields)) for side in SIDES}


def resampled(response: Array, wavelength: Array, samples: Array) -> Array:
    """The response to a flux that is given at `samples`, linear between them and 0 outside."""
    inside = (wavelength >= samples[0]) & (wavelength <= samples[-1])
    interpolation = make_interp_spline(samples, np.eye(len(samples)), k=1)(wavelength[inside])
    return np.asarray(response[:, inside] @ interpolation)


def _calibration(release: str) -> tuple[Array, dict[str, Array], dict[str, Array]]:
    """The archive's wavelengths; each side's flux for a coefficient, and share of a sample."""
    from gaiaxpy.core.config import load_xpmerge_from_file, load_xpsampling_from_file
    from gaiaxpy.core.config_dispatcher import CalibratorDispatcher

    file = CalibratorDispatcher().build(
        parsed_input_data=None, sampling=None, release=release, basis_type="basic"
    )
    (samples, shares), designs = load_xpmerge_from_file(file), load_xpsampling_from_file(file)
    return samples, {side: (designs[side] * shares[side]).T for side in SIDES}, shares


def _corrections() -> dict[str, Array]:
    from gaiaxpy.input_reader.input_correction import prepare_corrections

    arrays: dict[str, Array] = {}
    for side, table in prepare_corrections().items():
        arrays |= {
            f"DR4/{side}/edges": table["mag_max"][:-1],
            f"DR4/{side}/corrections": table["corr"],
        }
    return arrays


def _ripples(sides: dict[str, Side], samples: Array) -> Array:
    """How white noise in the pixels is correlated in calibrated flux."""
    fine, designs, _ = _calibration("dr4")
    rows, roots = np.searchsorted(fine, samples), []
    for name, side in sides.items():
        roots.append(designs[name][rows] @ np.linalg.cholesky(side.projection @ side.projection.T))
    root = np.hstack(roots)
    return np.asarray(root / np.linalg.norm(root, axis=1, keepdims=True))


def _band_matrix(side: Side, rows: Indices, examples: Array) -> Array:
    """From coefficients to the samples `rows`, for stars whose samples are like `examples`.

    The bases alone miss BP's samples by up to 0.3%, most of which the coefficients can predict.
    """
    examples = examples / np.linalg.norm(examples, axis=1, keepdims=True)
    coefficients = examples @ side.projection.T
    missed = examples[:, rows] - coefficients @ side.bases[rows].T
    ridge = len(examples) * _RIDGE**2 * np.eye(coefficients.shape[1])
    mending = np.linalg.solve(coefficients.T @ coefficients + ridge, coefficients.T @ missed)
    return np.asarray(side.bases[rows] + mending.T)


def build_instrument(
    sides: dict[str, Side], examples: dict[str, Array], noise: Noise
) -> Instrument:
    """`examples` are each side's samples (n, 121) of stars of every kind."""
    samples, designs, shares = _calibration("dr3")
    responses = [(side.response[BAND_SAMPLES[n]], side.wavelength) for n, side in sides.items()]
    area = np.concatenate([response.sum(axis=1) for response, _ in responses])
    kernels = np.vstack([resampled(*each, samples) for each in responses]) / area[:, None]
    owner = np.repeat(SIDES, [len(BAND_SAMPLES[name]) for name in SIDES])
    arrays = {
        "wavelength": np.concatenate([w[response.argmax(axis=1)] for response, w in responses]),
        "area": area,
        "samples": samples,
        "kernels": kernels,
        "ripples": _ripples(sides, samples),
        **_corrections(),
    }
    for name, side in sides.items():
        matrix = np.zeros((len(area), side.bases.shape[1]))
        matrix[owner == name] = _band_matrix(side, BAND_SAMPLES[name], examples[name])
        arrays[f"DR4/{name}/matrix"] = matrix / area[:, None]
        arrays[f"DR4/{name}/share"] = (owner == name).astype(float)
        arrays[f"DR3/{name}/matrix"] = kernels @ designs[name]
        arrays[f"DR3/{name}/share"] = kernels @ shares[name]
    return Instrument(arrays, noise)
