"""The manual agrees with the code, and its links work on a git host."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import starsweep as ss

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = sorted(DOCS.glob("*.md"))


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def links(page):
    found = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose(page))
    return [(page.parent / (to or page.name), anchor) for to, anchor in found if "://" not in to]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in (ROOT / "README.md", *PAGES)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


@pytest.mark.parametrize(
    "listing", [ROOT / "README.md", DOCS / "index.md"], ids=["README", "index"]
)
def test_every_page_is_listed(listing):
    assert not set(PAGES) - {listing, *(target for target, _ in links(listing))}


def test_the_reference_pages_are_current():
    for name, text in runpy.run_path(str(DOCS / "make.py"))["pages"]().items():
        assert (DOCS / name).read_text("utf-8") == text, "run python docs/make.py"


def test_the_architecture_names_real_files():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", prose(DOCS / "architecture.md"))
    roots = [ROOT / folder for folder in ("runtime/starsweep", "grids", "train", "export")]
    assert len(named) > 20
    assert not [name for name in named if not any((root / name).exists() for root in roots)]


def test_every_public_function_has_a_signature():
    """Notebooks and mocks ask for it, which evaluates annotations that name late imports."""
    for name in ss.__all__:
        thing = getattr(ss, name)
        members = dir(thing) if inspect.isclass(thing) else ()
        for each in (thing, *(getattr(thing, key, None) for key in members if key[0] != "_")):
            if inspect.isfunction(each) or inspect.ismethod(each):
                inspect.signature(each)
