"""The manual's code, run from the Markdown itself."""

import csv
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from starsweep_grids import sources

DOCS = Path(__file__).parents[2] / "docs"
TINY = {"count": '10\npublished_lines = ["atoms"]', "hidden": [16], "steps": 30, "infill": 0}


@pytest.fixture
def follow(run, tmp_path, monkeypatch):
    """Do as a page says: save its files, and run its Python and its `starsweep` commands."""
    monkeypatch.chdir(tmp_path)

    def follow(page, changes=()):
        text, names = (DOCS / page).read_text("utf-8"), {"__name__": __name__}
        for key, value in dict(changes).items():
            text, count = re.subn(rf"(?m)^{key} = .*", f"{key} = {value}", text)
            assert count == 1
        for before, language, block in re.findall(r"(?s)(.*?)```(\w*)\n(.*?)```", text):
            if language == "python":
                exec(block, names)
            elif saved := re.search(r"Save this as `(.*?)`", before):
                Path(saved[1]).write_text(block)
            elif page.startswith("tutorial"):
                for command in re.findall(r"(?m)^(?:\$ )?starsweep (.*)", block):
                    code, _, error = run(*shlex.split(command, comments=True))
                    assert code == 0, error
        return names

    return follow


def test_fitting_a_star(follow):
    names = follow("tutorial-fit.md")
    for quantity in ("teff", "feh", "distance"):
        low, median, high = names["again"].quantiles(quantity)
        assert abs(median - names["truth"][quantity]) < 2 * (high - low)
    assert names["young"]["age"].max() <= 6 < names["posterior"]["age"].max()
    assert set(names["figures"]) == {"spectrum", "sed", "kiel", "corner"}
    assert names["figures"]["kiel"]._repr_png_().startswith(b"\x89PNG")  # what a notebook shows
    assert list(names["results"]["status"]) == ["ok", "ok"]
    assert Path("results.fits.html").exists()


def test_a_prior_and_a_term_of_ones_own(follow):
    found = follow("architecture.md")
    host, posterior = found["host"].resample(), found["posterior"].resample()
    assert np.std(np.log(host["mass"] / host["radius"] ** 3)) == pytest.approx(0.05, rel=0.2)
    departure = posterior["feh_initial"] + 0.05 * posterior["age"]
    assert abs(np.mean(departure)) < 0.05 and 0.07 < np.std(departure) < 0.12


def test_from_a_line_list_to_a_fit(follow, run, tmp_path, monkeypatch):
    """The recipe is too small to be accurate, so this checks only that each step leads on."""
    (shared := sources.cache_folder() / "sources").mkdir(parents=True, exist_ok=True)
    (tmp_path / "sources").symlink_to(shared)
    monkeypatch.setenv("STARSWEEP_CACHE", str(tmp_path))
    monkeypatch.setattr("starsweep_grids.stages.usable_cores", lambda: 1)
    follow("tutorial-line-list.md", TINY)
    (row,) = csv.DictReader(Path("results/summary.csv").read_text().splitlines())
    assert row["status"] == "ok" and abs(float(row["vrad"])) < 2
    assert -0.3 < float(row["mg_fe"]) < 0.5
    assert run("check", "my-models")[0] == 0
