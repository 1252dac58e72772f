"""`starsweep import`, against torch's evaluation of files written in other programs' layouts."""

import pickle
import subprocess
import sys
from itertools import pairwise, product

import h5py
import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter1d

import starsweep as ss
from starsweep.models.model_set import ModelSet, load_models

LIMITS = {"teff": (4800, 6600), "logg": (3.5, 5), "feh": (-1.2, 0.2), "afe": (-0.2, 0.6)}
LIMITS |= {"vmic": (0.5, 2.5), "av": (0, 1), "rv": (2.5, 4)}
SPECTRAL, PHOTOMETRIC = list(LIMITS)[:5], [*list(LIMITS)[:4], "av", "rv"]
PIXELS = np.geomspace(5150, 5190, 1200)
SIGMAS = 100_000  # λ / σ
BANDS = {"PS_g": "PS_g", "Gaia_G_EDR3": "GaiaDR3_G", "PS_z": "PS_z", "2MASS_Ks": "2MASS_Ks"}
YST = [(f"w_array_{n}", f"b_array_{n}") for n in range(3)]
KEYS = {
    "YST": YST,
    "Payne": YST,
    "LinNet": [(f"model/lin{n}.weight", f"model/lin{n}.bias") for n in range(1, 7)],
    "SMLP": [(f"model/features.{n}.weight", f"model/features.{n}.bias") for n in (0, 2, 4, 6)],
}


def draw(names, count=20):
    rng = np.random.default_rng(1)
    return {name: rng.uniform(*LIMITS[name], count) for name in names}


class Net:
    """A random perceptron in torch, with its scaling."""

    def __init__(self, names, widths, activation, shift):
        torch.manual_seed(0)
        self.names, self.shift = names, shift
        self.low, self.high = np.array([LIMITS[name] for name in names]).T
        self.linear = [torch.nn.Linear(*pair).double() for pair in pairwise([len(names), *widths])]
        for layer in self.linear:
            layer.requires_grad_(False).weight.mul_(3)
        self.body = torch.nn.Sequential(*(m for x in self.linear[:-1] for m in (x, activation)))

    def hidden(self, labels):
        values = np.column_stack([labels[name] for name in self.names])
        return self.body(torch.tensor((values - self.low) / (self.high - self.low) - self.shift))

    def __call__(self, labels):
        return self.linear[-1](self.hidden(labels)).numpy()

    def arrays(self, keys):
        pairs = zip(keys, self.linear, strict=True)
        return {k: p.numpy() for ks, x in pairs for k, p in zip(ks, x.parameters(), strict=True)}


def write(path, arrays):
    arrays = {name: values for name, values in arrays.items() if values is not None}
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


def spectral_file(folder, layout="YST", names=SPECTRAL, pixels=PIXELS, kilo=False, **changes):
    """A network whose outputs are the depths of 60 lines, and its file."""
    activation = torch.nn.Sigmoid() if layout == "LinNet" else torch.nn.LeakyReLU(0.01)
    net = Net(names, [*[24] * (len(KEYS[layout]) - 1), len(pixels)], activation, 0.5)
    rng = np.random.default_rng(0)
    lines = np.exp(-0.5 * ((pixels[:, None] - rng.choice(pixels, 60)) / 0.1) ** 2)
    net.linear[-1].weight[:] = torch.tensor(lines @ rng.normal(0, 0.04, (60, 24)))
    net.linear[-1].bias[:] = torch.tensor(1 - 0.25 * lines.sum(axis=1))
    unit = np.array([1000 if kilo and name == "teff" else 1 for name in names])
    low, high, resolution = net.low / unit, net.high / unit, np.array([SIGMAS])
    rest = {"x_min": low, "x_max": high}
    if layout == "YST":
        rest |= {"wavelength": pixels, "resolution": resolution}
    elif layout != "Payne":
        rest = {"xmin": low, "xmax": high, "wavelengths": pixels, "resolution": resolution[0]}
        rest["label_i"] = np.array([name.replace("vmic", "vturb") for name in names], "S")
    path = folder / ("net.npz" if layout == "Payne" else "net.h5")
    return net, write(path, net.arrays(KEYS[layout]) | rest | changes)


def photometric_files(folder, names=PHOTOMETRIC):
    """Networks of several widths, whose last layers are fitted to the shipped corrections."""
    emulator, labels, nets = load_models().photometry, draw(PHOTOMETRIC, 300), {}
    corrections = emulator.corrections(labels | ({} if "rv" in names else {"rv": 3.1}))
    for index, (spelling, band) in enumerate(BANDS.items()):
        net = nets[band] = Net(names, [16 + index, 20 - index, 1], torch.nn.Sigmoid(), 0)
        design = np.column_stack([net.hidden(labels), np.ones(300)])
        solution = np.linalg.lstsq(design, corrections[:, emulator.bands.index(band)], 1e-3)[0]
        net.linear[-1].weight[:], net.linear[-1].bias[:] = torch.tensor(solution[:-1]), solution[-1]
        arrays = net.arrays(KEYS["LinNet"][:3]) | {"xmin": net.low, "xmax": net.high}
        write(folder / f"nnMIST_{spelling}.h5", arrays)
    return nets


@pytest.fixture
def imported(run, tmp_path):
    def imported(*arguments):
        code, _, error = run("import", "--out", tmp_path / "set", *arguments)
        assert code == 0, error
        return ModelSet(tmp_path / "set")

    return imported


@pytest.mark.parametrize(
    ("layout", "names", "kilo"),
    [
        ("YST", SPECTRAL, False),
        ("YST", SPECTRAL[:4], True),
        ("LinNet", SPECTRAL[::-1], False),
        ("SMLP", SPECTRAL, False),
    ],
)
def test_spectral_networks_give_the_same_flux(imported, tmp_path, layout, names, kilo):
    net, path = spectral_file(tmp_path, layout, names, kilo=kilo)
    (emulator,) = imported("--spectra", path).spectra.values()
    assert emulator.wavelength == pytest.approx(PIXELS, abs=1e-8)
    np.testing.assert_allclose(emulator.flux(draw(SPECTRAL)), net(draw(SPECTRAL)), atol=1e-5)
    card = emulator.card
    assert (card.medium, card.resolution) == ("vacuum", pytest.approx(SIGMAS / 2.3548, rel=1e-4))
    assert {name: card.domain.ranges[name] for name in card.labels} == {n: LIMITS[n] for n in names}


def test_the_payne_s_inputs_are_named_or_held_and_its_chips_are_windows(imported, tmp_path):
    chips = [np.linspace(15_200, 15_220, 700), np.linspace(15_900, 15_920, 700)]
    names = ["teff", "logg", "vmic", "av", "feh", "afe", "rv"]
    net, path = spectral_file(tmp_path, "Payne", names, np.concatenate(chips))
    np.savez(tmp_path / "pixels.npz", wavelength=np.concatenate(chips))
    models = imported(
        *("--spectra", path, "--wavelengths", tmp_path / "pixels.npz", "--medium", "air"),
        *("--resolution", 22_500, "--labels", "Teff,logg,vturb,mg_fe,[Fe/H],afe,3"),
    )
    labels = draw(names) | {"rv": np.full(20, 3.0)}
    parts = np.split(net(labels), 2, axis=1)
    for emulator, pixels, flux in zip(models.spectra.values(), chips, parts, strict=True):
        found = emulator.flux(labels | {"mg_fe": labels["av"]})
        expected = [np.interp(emulator.wavelength, pixels, row) for row in flux]
        np.testing.assert_allclose(found, expected, atol=0.005)  # Straight lines are this rough.
        assert emulator.card.holdout.p99 < 1e-5
        assert (emulator.card.medium, emulator.card.resolution) == ("air", 22_500)


@pytest.mark.parametrize("names", [PHOTOMETRIC, PHOTOMETRIC[:5]])
def test_photometric_networks_give_the_same_corrections(imported, run, tmp_path, names):
    nets = photometric_files(tmp_path, names)
    (tmp_path / "nnMIST_TESS.h5").write_bytes((tmp_path / "nnMIST_PS_z.h5").read_bytes())
    models = imported("--photometry", tmp_path, "--band", "TESS=AB:8700")
    emulator, labels, nets = models.photometry, draw(PHOTOMETRIC), nets | {"TESS": nets["PS_z"]}
    assert set(emulator.bands) == set(nets)
    expected = np.hstack([nets[band](labels) for band in emulator.bands])
    np.testing.assert_allclose(emulator.corrections(labels), expected, atol=2e-5)
    assert emulator.card.domain.ranges["rv"] == (LIMITS["rv"] if "rv" in names else (3.09, 3.11))
    # What was measured of the shipped photometry does not hold for this.
    shipped = load_models().calibration.card
    assert (models.calibration.card.bands, models.calibration.card.teff) == ({}, shipped.teff)
    assert run("check", models.folder)[0] == 0


def write_tracks(path):
    """The shipped tracks, with a surface that is 0.1 dex poorer than at birth."""
    mass, eep = np.array(list(product(np.arange(0.8, 1.11, 0.05), range(202, 460, 4)))).T
    index = []
    with h5py.File(path, "w") as file:
        for feh, afe in product((-1, -0.5, 0), (0, 0.2, 0.4)):
            star = load_models().tracks.interpolate(mass, eep, feh + 0 * eep, afe + 0 * eep)
            columns = {"EEP": eep, "initial_mass": mass, "initial_[Fe/H]": feh, "[a/Fe]": afe}
            columns |= {"initial_[a/Fe]": afe, "[Fe/H]": feh - 0.1, "star_mass": star["mass"]}
            columns |= {"log_age": np.log10(star["age"]) + 9, "log_Teff": star["log_teff"]}
            columns |= {"log_L": star["log_luminosity"]}
            table = np.rec.fromarrays(np.broadcast_arrays(*columns.values()), names=list(columns))
            index.append(f"{feh:.2f}/{afe:.2f}/0.40")
            file[index[-1]] = table[np.isfinite(star["age"])]
        file["index"] = np.array(index, "S")


@pytest.mark.parametrize("labels", [(SPECTRAL, PHOTOMETRIC), (SPECTRAL[:4], PHOTOMETRIC[:5])])
def test_an_imported_set_fits_a_star_made_from_the_original_files(imported, tmp_path, labels):
    net, path = spectral_file(tmp_path, names=labels[0])
    nets = photometric_files(tmp_path, labels[1])
    write_tracks(tmp_path / "mist.h5")
    models = imported("--spectra", path, "--photometry", tmp_path, "--tracks", tmp_path / "mist.h5")

    with h5py.File(tmp_path / "mist.h5") as file:
        rows = file["-0.50/0.20/0.40"][:]
    (row,) = rows[np.isclose(rows["initial_mass"], 0.9) & (rows["EEP"] == 350)]
    teff, luminosity = 10 ** row["log_Teff"], 10 ** row["log_L"]
    logg = 4.438 + np.log10(row["star_mass"] * (teff / 5772) ** 4 / luminosity)
    truth = {"teff": teff, "logg": logg, "feh": -0.6, "afe": 0.2, "vmic": 1.2, "av": 0.2, "rv": 3.1}
    rng, step = np.random.default_rng(0), np.log(PIXELS[1] / PIXELS[0])
    flux = gaussian_filter1d(net(truth)[0], np.sqrt((2.3548 * 25_000) ** -2 - SIGMAS**-2) / step)
    flux = flux[150:-150] + rng.normal(0, 0.005, 900)
    pixels = PIXELS[150:-150] * (1 + 30 / 299_792.458)
    distant = 4.74 - 2.5 * row["log_L"] + 5 * np.log10(500 / 10)
    star = ss.Star(
        spectra=[ss.Spectrum(pixels, flux, 0.005 + 0 * flux, resolution=25_000, medium="vacuum")],
        photometry={band: (distant - each(truth).item(), 0.01) for band, each in nets.items()},
        parallax=(2.0, 0.02),
    )
    posterior = ss.fit(star, models=models, model_error=False, ess=200, live_points=200)
    truth |= {"feh_initial": -0.5, "mass_initial": 0.9, "distance": 500, "vrad": 30}
    widths = {"teff": 40, "logg": 0.04, "feh": 0.04, "feh_initial": 0.04, "afe": 0.04, "av": 0.06}
    for name, width in (widths | {"mass_initial": 0.04, "distance": 15, "vrad": 0.2}).items():
        assert posterior.quantiles(name)[1] == pytest.approx(truth[name], abs=width), name
    assert posterior.quantiles("vbroad")[1] < 3
    assert not [flag for flag in posterior.flags if flag.startswith("poor_fit")]


@pytest.fixture
def refused(run, tmp_path):
    def refused(*arguments):
        code, _, error = run("import", "--out", tmp_path / "set", *arguments)
        assert code == 1
        assert not (tmp_path / "set").exists()
        return error.splitlines()[-1]

    return refused


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"w_array_2": None}, [], "its keys are b_array_0, b_array_1"),
        ({"w_array_1": np.ones((24, 5))}, [], "'w_array_1' has shape (24, 5)"),
        ({"b_array_0": np.full(24, np.nan)}, [], "not finite"),
        ({"b_array_2": np.full(1200, 1e4)}, [], "does not give normalised flux"),
        ({"x_max": np.zeros(5)}, [], "x_max must be above"),
        ({"wavelength": PIXELS / 10}, [], "be in Å"),
        ({"wavelength": PIXELS[1:]}, [], "1200 outputs, for 1199"),
        ({"resolution": None}, [], "give --resolution"),
        ({}, ["--labels", "teff,logg,feh,afe,9"], "covers 0.5 to 2.5, not 9"),
        ({}, ["--labels", "teff,logg,feh,afe,vmicc"], "did you mean 'vmic'"),
        ({"layout": "Payne"}, [], "5 inputs: name each"),
        ({"layout": "Payne"}, ["--labels", ",".join(SPECTRAL)], "--wavelengths FILE"),
    ],
)
def test_bad_spectral_networks_are_refused_by_name(refused, tmp_path, changes, options, message):
    _, path = spectral_file(tmp_path, **changes)
    error = refused("--spectra", path, *options)
    assert str(path) in error
    assert message in error


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(refused, tmp_path):
    marker = Marker(tmp_path / "unpickled")
    _, path = spectral_file(tmp_path, "Payne", x_min=np.array([marker]))
    assert "pickle" in refused("--spectra", path)
    for name in ("net.npz", "net.pt"):
        (tmp_path / name).write_bytes(pickle.dumps(marker))
        assert f"{name}: not a readable" in refused("--spectra", tmp_path / name)
    assert not marker.path.exists()


def test_bad_photometry_and_bad_options_are_refused(refused, tmp_path):
    assert "nothing to import" in refused()
    assert "--rotation describes --tracks" in refused("--rotation", 0.4)
    assert "no file is named like" in refused("--photometry", tmp_path)
    _, path = spectral_file(tmp_path, "LinNet")
    assert "vacuum" in refused("--spectra", path, "--medium", "water")
    path = path.rename(tmp_path / "nnMIST_TESS.h5")
    assert "--band TESS=AB:6200" in refused("--photometry", path)
    assert "give a name, AB or Vega" in refused("--photometry", path, "--band", "TESS")
    assert "not an nnMIST network" in refused("--photometry", path, "--band", "TESS=Vega:7450")


@pytest.mark.parametrize(
    ("source", "stated", "found"),
    [("PS_z", "Vega:8700", "AB:8700"), ("2MASS_Ks", "AB:22000", "Vega:22000")],
)
def test_a_band_that_is_not_in_its_stated_system_is_refused(
    refused, tmp_path, source, stated, found
):
    photometric_files(tmp_path)
    path = (tmp_path / f"nnMIST_{source}.h5").rename(tmp_path / "nnMIST_Mine.h5")
    assert f"give --band Mine={found}" in refused("--photometry", path, "--band", f"Mine={stated}")


def test_it_needs_no_more_than_its_own_extra():
    heavy = {"torch", "lightning", "pysme", "sedpy", "dust_extinction", "periodictable"}
    code = f"import sys, starsweep_export.importers.model_set; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
