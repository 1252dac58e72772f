"""The readers of line lists, against each other and against real files."""

import gzip
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from starsweep.errors import StarsweepError
from starsweep_grids import linelists, sources
from starsweep_grids.line_formats import reading
from starsweep_grids.line_formats.reading import read_line_list, usable_lines
from starsweep_grids.species import MOLECULES, hydrogen_levels

# Mg I b1 in NIST's tables: Å in air and in vacuum, and its levels in cm⁻¹ and eV.
AIR, VACUUM, LOWER, UPPER, LEVEL = 5183.6043, 5185.0479, 21911.178, 41197.403, 2.7166
SHARE = math.log10(0.11)  # of ²⁶Mg
UNSCALED = "* oscillator strengths were NOT scaled by the solar isotopic ratios.\n"
SCALED = UNSCALED.replace("NOT ", "")
LONG = f"""    Lande factors   Damping parameters
Elm Ion WL_vac(A) log gf* E_low(cm^-1) J lo E_up(cm^-1) J up lower upper mean Rad. Stark Waals
'Mg 1', {VACUUM}, -0.239, {LOWER}, 2.0, {UPPER}, 1.0, 1.5, 2.0, 1.25, 7.990,-5.470, -7.270
  LS     3s.3p 3P*
  LS     3s.4s 3S
'_   1 wl:K 1 gf:K   (26)Mg'
"""
SHORT = f"""Elm Ion WL_air(A) Excit(eV) log gf* Rad. Stark Waals factor References
'Mg 1', {AIR}, {LEVEL}, {-0.239 + SHARE:.3f}, 7.990,-5.470, -7.270, 1.25,' 1 wl:K (26)Mg'
"""
STELLAR = f""" 518.0, 519.0, 1, 9, 1.0 Wavelength region, lines selected, lines processed, Vmicro
Spec Ion WL_vac(nm) Excit(eV) Vmic log gf* Rad. Stark Waals factor depth Reference
'Mg 1', {VACUUM / 10:.5f}, {LEVEL}, 1.0, -0.239, 7.990,-5.470,-7.270, 1.25, 0.9, ' (26)Mg   '
'castelli_ap00k2_T05750G40.krz',
'H :  0.92','He: -1.11',
"""
TURBOSPECTRUM = f"""'  12.026  '  1  1
'Mg I'
{AIR} {LEVEL} -0.239 -7.270 3.0 9.77E+07 -5.470 'p' 's' 0.0 1.0 'Mg I LS:3s.3p'
"""
MOOG = f"a title\n{AIR:10.4f}   12.0026{LEVEL:10.4f}    -0.239    -7.270\n"


def kurucz(wavelength, code=" 12.00", kind=""):
    """The upper level comes first, and is marked as predicted. A third of a hyperfine pattern."""
    levels = f"{-UPPER:12.3f}  1.0 {'4s 3S':10}{LOWER:12.3f}  2.0 {'3p 3P':10}"
    tail = f"  7.99 -5.47 -7.27K17  0 0 26-0.477 26{SHARE:6.3f}    0    0{kind:>10}"
    return f"{wavelength / 10:11.4f}  0.238{code}{levels}{tail}\n"


SAME_LINE = {
    "VALD long": (LONG + UNSCALED, None),
    "VALD short": (SHORT + SCALED, None),
    "VALD stellar": (STELLAR + UNSCALED, None),
    "VALD wavenumber": (
        LONG.replace("vac(A)", "vac(cm^-1)").replace(str(VACUUM), f"{UPPER - LOWER:.3f}")
        + UNSCALED,
        None,
    ),
    "Kurucz air": (kurucz(AIR), None),
    "Kurucz vacuum": (kurucz(VACUUM).lstrip(), None),
    "Turbospectrum": (TURBOSPECTRUM, "air"),
    "MOOG": (MOOG, "air"),
    "MOOG free, untitled": (f"-{VACUUM}, 12.0026, {LOWER}, -0.239, 5.37e-8, 0, 0\n", "vacuum"),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "mine.lin"

    def read(text):
        path.write_bytes(text.encode())
        return read_line_list(path)

    return read


@pytest.mark.parametrize("name", SAME_LINE)
def test_every_format_gives_the_same_line(read, name):
    text, medium = SAME_LINE[name]
    damping = (0, -7.27, 0) if "MOOG" in name else (7.99, -7.27, -5.47)
    for saved in (text, "\ufeff# mine\n" + text.replace("\n", "\r\n\r\n")):
        ((species, stage, *numbers),) = read(saved).lines(medium).tolist()
        assert (species, stage) == ("Mg", 1)
        assert numbers == pytest.approx([AIR, LEVEL, -0.239 + SHARE, *damping], abs=1.5e-3)


def test_a_gzipped_list_is_read(read, tmp_path):
    (path := tmp_path / "vald.gz").write_bytes(gzip.compress((LONG + SCALED).encode()))
    assert read_line_list(path).lines().tolist() == read(LONG + SCALED).lines().tolist()


@given(st.floats(2500, 40_000), st.integers(3, 83), st.integers(1, 3), st.floats(-20, 2))
def test_fixed_columns_are_read_whatever_they_hold(read, wavelength, element, stage, log_gf):
    row = f"{wavelength:10.4f}{element + (stage - 1) / 10:10.7f}{1:10.3f}{log_gf:10.3f}{'':20}55.0"
    (line,) = read(f"title\n{row}\n").lines("air")
    assert (line["stage"], line["van_der_waals"]) == (stage, 0)
    assert (line["wavelength"], line["log_gf"]) == pytest.approx((wavelength, log_gf), abs=6e-4)


def test_molecules_are_named_and_carry_their_isotope_share(read):
    codes = ["112.00124", "606.01213", "607.0", "822.01648", "10108.0", "3.006"]
    moog = read("title\n" + "".join(f"5165.1 {code} 0.1 -1.0\n" for code in codes)).lines("air")
    assert list(moog["species"]) == ["MgH", "C2", "CN", "TiO", "H2O", "Li"]
    assert 10 ** (moog["log_gf"] + 1) == pytest.approx(
        [0.79, 0.0106, 1, 0.735, 1, 0.0485], rel=0.02
    )
    turbospectrum = read("'0822.016048' 1 1\n'TiO'\n5165.1 0.1 -1.0 0.0 3.0 0.0\n").lines("air")
    vald = SHORT.replace("Mg 1", "TiO 1").replace("(26)Mg", "(48)Ti(16)O") + UNSCALED
    assert turbospectrum.tolist() == moog[3:4].tolist()
    assert 10 ** read(vald).records["isotope_share"] == pytest.approx([0.735], rel=0.02)


def test_damping_is_never_an_unsold_factor(read):
    assert read(TURBOSPECTRUM.replace("-7.270", "2.5")).records["van_der_waals"] == [0]
    assert read(TURBOSPECTRUM.replace("-7.270", "729.238")).records["van_der_waals"] == [729.238]
    assert read(MOOG.replace("-7.270", "   2.5")).records["van_der_waals"] == [0]
    # MOOG's own formula, for magnesium at 10,000 K.
    speed = math.sqrt(2.1175e8 * 1e4 * (1 / 24.3 + 1.008))
    found = read(MOOG.replace("-7.270", "1.E-31")).records["van_der_waals"]
    assert found == pytest.approx([math.log10(17 * 1e-31**0.4 * speed**0.6)], abs=0.01)


def test_species_that_cannot_be_synthesised_are_counted(read):
    codes = ["26.0", "57.3", "892.0", "43.0", "6.0014", "6.0099", "1.0"]
    lines = read("title\n" + "".join(f"5165.1 {code} 3.0 -1.0\n" for code in codes)).lines("air")
    usable, left = usable_lines(lines)
    assert list(usable["species"]) == ["Fe"]
    assert left == {"La 4": 1, "UO 1": 1, "Tc 1": 1, "C of no natural isotope": 2, "H 1": 1}
    listing = read(kurucz(AIR) + kurucz(AIR, kind="AUT"))
    assert (len(listing.records), listing.stated.skipped.total()) == (1, 1)


def test_hydrogen_s_levels_are_those_in_turbospectrum_s_list(read):
    text = sources.ATOMIC_LINES.read("turbospectrum/data/Hlinedata").decode()
    lines = read(text).lines("air")
    levels = np.array([row.split()[1:3] for row in text.splitlines()[2:]], dtype=int)
    visible = lines["wavelength"] > 2000
    assert visible.sum() > 100
    assert np.array_equal(np.transpose(hydrogen_levels(lines[visible])), levels[visible])


def test_published_molecules_keep_within_the_engine_s_species():
    assert set(linelists.published_lines(4200, 4400, ["molecules"])["species"]) < set(MOLECULES)


BAD = {
    "states no medium": (MOOG, None),
    "it states no medium": (SHORT.replace("WL_air", "WL") + SCALED, None),
    "in vacuum, not in air": (kurucz(VACUUM), "air"),
    "give isotopes_scaled": (LONG, None),
    "line 1: VALD's header": (SHORT.partition("\n")[2], None),
    "line 2: it has too few columns": (SHORT[: SHORT.index(", 7.99")], None),
    "line 3: a second extract": (SHORT + SHORT.replace("air", "vac"), None),
    "with and without isotope scaling": (LONG + SCALED + LONG + UNSCALED, None),
    "line 3: Mg 1 has fewer lines than the 2": (TURBOSPECTRUM.replace("1  1", "1  2"), "air"),
    "line 4: a species should start": (TURBOSPECTRUM + "5000 1 -1 0 1 0\n", "air"),
    "line 3: its stage, wavelength": (TURBOSPECTRUM.replace("-0.239", "nan"), "air"),
    "line 2: its columns are not": (kurucz(AIR) + kurucz(AIR)[:30], None),
    "line 2: it is not a line in VALD": ("name,teff\nSun,5772\n", "air"),
    "holds no lines": ("", "air"),
    "did a download fail": ("<html>", "air"),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_list_is_refused_with_its_cause(read, cause):
    text, medium = BAD[cause]
    with pytest.raises(StarsweepError, match=cause):
        read(text).lines(medium)


def test_a_list_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MOST_LINES", 2)
    with pytest.raises(StarsweepError, match=r"mine\.lin: over the limit of 2 lines"):
        read(kurucz(AIR) * 3)


def test_inspect_describes_a_line_list_and_not_a_spectrum_in_four_columns(run, tmp_path):
    (path := tmp_path / "lines.txt").write_text(MOOG + "5190.0 57.3 1.0 -1.0\n")
    code, output, _ = run("inspect", path)
    assert code == 0
    for text in ("line list (MOOG)", "1 usable, 1 left out", "La 4 (1)", "states no medium"):
        assert text in output
    assert "nothing more" in run("inspect", path, "--medium", "air")[1]
    path.write_text("".join(f"{5000 + i / 10} 26.0 0.1 0\n" for i in range(200)))
    assert "line list" not in "".join(run("inspect", path)[1:])


@pytest.fixture
def sample(real_data):
    return lambda name: read_line_list(real_data / "formats" / "linelists" / name)


def test_real_vald_files_agree_on_the_line_that_they_share(sample):
    names = ("long-extract-all-air-wavenumber", "long-extract-stellar", "short-extract-all")
    for name in names:
        species, stage, *numbers = sample(f"{name}.vald").lines()[0].tolist()
        assert (species, stage) == ("Ti", 1)
        assert numbers == pytest.approx([4998.729, 3.1124, -0.76, 7.97, -7.54, -5.26], abs=2e-4)
    unscaled = sample("long-all-unscaled.vald").lines()["log_gf"]
    carbon_nitrogen = math.log10(0.9894 * 0.9963)
    expected = [-1.131 + carbon_nitrogen, -1.164 + carbon_nitrogen, -0.511, -0.511]
    assert unscaled == pytest.approx(expected, abs=2e-4)


def test_a_real_vald_file_agrees_with_the_published_turbospectrum_list(sample):
    vald = sample("extract_stellar.lin").lines()
    iron, published = (
        vald[vald["species"] == "Fe"],
        linelists.published_lines(4998, 5004, ["atoms"]),
    )
    assert len(iron) == 7
    assert linelists.superseded(iron, published).all()


def test_real_kurucz_moog_and_turbospectrum_files(sample):
    gfall = sample("gfallvac08oct17.stub.dat")
    assert (gfall.stated.medium, len(gfall.records)) == ("vacuum", 999)
    niobium = gfall.lines()[6]
    assert (niobium["species"], niobium["log_gf"]) == ("Nb", pytest.approx(-7.251 - 1.263))
    assert gfall.records["excitation"][1] == pytest.approx(105623.52 / 8065.544)
    moog = sample("s5eqw_short.moog").lines("air")
    assert list(moog["species"]) == ["Ti", "Fe", "Ti", "MgH", "C2", "Mn"]
    assert not moog["van_der_waals"].any()  # The next filled column is a dissociation energy.
    lithium = sample("goodlist").lines("air")
    assert 10 ** (lithium["log_gf"][2] - lithium["log_gf"][0]) == pytest.approx(0.0485)


def test_an_extract_that_vald_cut_short_is_refused(read):
    with pytest.raises(StarsweepError, match="line 1: VALD cut this extract short"):
        read(" WARNING: Output was truncated to 100000 lines\n" + STELLAR + UNSCALED)
