"""Domains, manifests, and the shipped model set."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from starsweep.bands import BANDS
from starsweep.errors import StarsweepError
from starsweep.models.domain import Domain
from starsweep.models.manifest import Manifest
from starsweep.models.model_set import SHIPPED, ModelSet, load_models

DOMAIN = Domain(
    ranges={"teff": (4000, 8000), "logg": (0, 5.5), "feh": (-2, 0.5)},
    lowest_logg=((5000, 0), (7000, 2)),
    highest_logg=((7000, 5.5), (8000, 5)),
)
SUN = {"teff": 5772, "logg": 4.44, "feh": 0, "afe": 0, "vmic": 1, "av": 0, "rv": 3.1}


def star(**changes):
    return {name: np.array([value], dtype=float) for name, value in (SUN | changes).items()}


@pytest.fixture
def emulator():
    return load_models().spectra["5138-5362"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "models")


@pytest.mark.parametrize(
    ("labels", "inside"),
    [
        ({}, True),
        ({"teff": 4000, "logg": 0, "feh": 0.5}, True),
        ({"teff": 6000, "logg": 1}, True),
        ({"teff": 6000, "logg": 0.99}, False),
        ({"teff": 8000, "logg": 1.99}, False),
        ({"teff": 7500, "logg": 5.3}, False),
        ({"teff": 3999}, False),
        ({"feh": -2.01}, False),
        *(({name: np.nan}, False) for name in DOMAIN.ranges),
    ],
)
def test_a_domain_is_a_box_less_its_corners(labels, inside):
    assert DOMAIN.contains(star(**labels)).tolist() == [inside]


@given(teff=st.floats(2000, 10_000), logg=st.floats(-2, 8), feh=st.floats(-3, 1))
def test_clipping_moves_only_labels_outside_and_brings_them_in(teff, logg, feh):
    labels = star(teff=teff, logg=logg, feh=feh)
    clipped = DOMAIN.clip(labels)
    assert DOMAIN.contains(clipped)
    assert all(clipped[name] == labels[name] for name in clipped) == DOMAIN.contains(labels)


def test_an_outline_out_of_order_is_refused():
    with pytest.raises(StarsweepError, match="in order of rising Teff"):
        Domain.parse({"ranges": DOMAIN.ranges, "lowest_logg": [(7000, 2), (5000, 0)]}, "domain")


def test_a_manifest_survives_a_round_trip(tmp_path):
    Manifest.load(SHIPPED).save(tmp_path)
    assert Manifest.load(tmp_path) == Manifest.load(SHIPPED)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[:200], "not a model set's manifest"),
        (lambda text: "[]", "not a model set's manifest"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "upgrade"),
        (lambda text: text.replace('"medium"', '"meduim"'), "did you mean 'medium'"),
        (lambda text: text.replace('"tracks-', '"../tracks-'), "tracks.file.name"),
    ],
)
def test_a_faulty_manifest_is_refused(folder, edit, cause):
    path = folder / "manifest.json"
    path.write_text(edit(path.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(StarsweepError, match=rf"manifest\.json: .*{cause}"):
        load_models(folder)


def test_a_folder_with_no_manifest_is_refused(tmp_path):
    with pytest.raises(StarsweepError, match="not a model set"):
        load_models(tmp_path)


@pytest.mark.parametrize(
    ("stem", "part"),
    [("coefficients", "spectra"), *((part, part) for part in ("spectra", "photometry", "tracks"))],
)
def test_a_truncated_or_missing_file_is_refused_by_name(folder, stem, part):
    path = min(folder.glob(f"{stem}-*"))
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(StarsweepError, match=f"{path.name}: damaged, as its SHA-256"):
        getattr(ModelSet(folder), part)
    path.unlink()
    with pytest.raises(StarsweepError, match=f"{path.name}: no such file"):
        getattr(ModelSet(folder), part)


def test_a_set_is_loaded_once_until_it_changes(folder):
    first = load_models(folder)
    assert load_models(str(folder)) is first
    first.manifest.model_copy(update={"name": "rebuilt"}).save(folder)
    assert load_models(folder).manifest.name == "rebuilt"


def test_json_and_an_onnx_runtime_suffice_to_make_a_spectrum(emulator):
    card = json.loads((SHIPPED / "manifest.json").read_bytes())["spectra"]["5138-5362"]
    session = onnxruntime.InferenceSession(SHIPPED / card["file"]["name"])
    labels = np.array([[SUN[name] for name in card["labels"]]], dtype=np.float32)
    wavelength, flux = session.run(["wavelength", "flux"], {"labels": labels})
    assert flux == pytest.approx(emulator.flux(star()), abs=1e-5)
    near = np.abs(wavelength - 5183) < 3
    assert wavelength[near][flux[0, near].argmin()] == pytest.approx(5183.604, abs=0.04)


def test_the_shipped_set_covers_fgk_stars_and_every_band(emulator):
    card, photometry = emulator.card, load_models().photometry
    assert emulator.wavelength[0] <= 5140 < 5360 <= emulator.wavelength[-1]
    assert (card.medium, card.resolution) == ("air", 42_000)
    assert photometry.bands == tuple(BANDS)
    for labels in (star(), star(teff=4300, logg=0.7, feh=-2.4), star(teff=7000, logg=4.2)):
        assert card.domain.contains(labels) & photometry.card.domain.contains(labels)


def fill(domain):
    rng = np.random.default_rng(0)
    return domain.clip({name: rng.uniform(*ends, 1000) for name, ends in domain.ranges.items()})


@pytest.mark.parametrize("teff", [(4000, 8000), (3500, 4000)])
def test_shipped_spectra_lie_between_zero_and_the_continuum(emulator, teff):
    labels = fill(emulator.card.domain)
    flux = emulator.flux(labels)[(labels["teff"] >= teff[0]) & (labels["teff"] <= teff[1])]
    assert -0.05 < flux.min() < flux.max() < 1.05


def test_dust_dims_every_band_and_v_by_av():
    photometry = load_models().photometry
    labels = fill(photometry.card.domain)
    dimming = photometry.corrections(labels | {"av": labels["av"] / 2})
    dimming -= photometry.corrections(labels)
    assert dimming[labels["av"] > 1].min() > 0
    visual = dimming[:, photometry.bands.index("Bessell_V")] / (labels["av"] / 2)
    assert np.median(visual) == pytest.approx(1, abs=0.03)


def test_the_shipped_sun_is_like_the_real_one(emulator, real_data):
    nanometres, observed, _ = np.loadtxt(
        real_data / "formats" / "spectra" / "ATLAS.Sun_47000.txt.gz", skiprows=1, unpack=True
    )
    observed = np.interp(emulator.wavelength, 10 * nanometres, observed)

    def mismatch(**changes):
        # A pixel is 2.5 km/s, about the Sun's macroturbulence and rotation.
        return np.std(gaussian_filter1d(emulator.flux(star(**changes))[0], 0.7) - observed)

    assert mismatch() < 0.04
    assert mismatch() < min(mismatch(teff=teff) for teff in (5470, 6070))
    assert mismatch() < min(mismatch(feh=feh) for feh in (-0.3, 0.3))
