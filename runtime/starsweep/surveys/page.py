"""A survey's summary: one HTML file that needs no other, and no network."""

import base64
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from starsweep.flags import explain
from starsweep.surveys.tally import Tally

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 62em; margin: 2em auto; padding: 0 1em }
img { width: 100% }
table { border-collapse: collapse; width: 100%; margin-bottom: 1em }
th, td { text-align: left; vertical-align: top; padding: .2em 1.2em .2em 0;
         border-bottom: 1px solid #ddd }
td:last-child { width: 70%; overflow-wrap: anywhere }
pre { white-space: pre-wrap; overflow-wrap: anywhere }
"""
_MOST_REASONS = 30
_CLEAN, _FLAGGED = "#1f5fa8", "#e08a1e"


def _draw(tally: Tally) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 4), layout="constrained")
    kiel, alpha, metals = figure.subplots(1, 3)
    teff, logg, feh, afe = map(np.asarray, tally.medians.values())
    flagged = np.asarray(tally.flagged, dtype=bool)
    groups = {"no flags": (~flagged, _CLEAN), "flagged": (flagged, _FLAGGED)}
    # Points shrink and fade as they crowd, so that a large survey shows its density.
    size, opacity = np.clip(40 / tally.fitted**0.3, 1, 5), min(0.8, 12 / tally.fitted**0.37)
    for stars, colour in reversed(groups.values()):
        style: dict[str, Any] = {"color": colour, "ms": size, "alpha": opacity, "mew": 0}
        kiel.plot(teff[stars], logg[stars], "o", **style)
        alpha.plot(feh[stars], afe[stars], "o", **style)
    metals.hist(
        [feh[stars & np.isfinite(feh)] for stars, _ in groups.values()],
        bins=int(np.clip(tally.fitted**0.5, 10, 60)),
        stacked=True,
        color=[_CLEAN, _FLAGGED],
        label=list(groups),
    )
    metals.legend(frameon=False)
    kiel.set(title="Kiel diagram", xlabel=r"$T_\mathrm{eff}$ (K)", ylabel=r"$\log g$")
    kiel.invert_xaxis()
    kiel.invert_yaxis()
    alpha.set(title="Abundances", xlabel="[Fe/H]", ylabel="[α/Fe]")
    metals.set(title="Metallicities", xlabel="[Fe/H]", ylabel="stars")
    figure.savefig(image := io.BytesIO(), format="png", dpi=130)
    return image.getvalue()


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>\n"

    return f"<table>\n{line('th', headings)}{''.join(line('td', row) for row in rows)}</table>"


def _failures(tally: Tally) -> Iterator[str]:
    counted = [(n, tally.wordings[kind]) for kind, n in tally.reasons.most_common(_MOST_REASONS)]
    if rest := tally.failed - sum(count for count, _ in counted):
        counted.append((rest, "other reasons"))
    yield _table(("Stars", "Reason"), counted)
    if tally.failed > len(tally.first_failures):
        yield f"<p>These are the first {len(tally.first_failures)}; the results have them all.</p>"
    yield _table(("Name", "Status"), tally.first_failures)


def _sections(tally: Tally, provenance: Mapping[str, Any]) -> Iterator[str]:
    catalogue = provenance["catalogue"]
    yield (
        f"<p>{tally.fitted:,} of {tally.fitted + tally.failed:,} stars were fitted, in "
        f"{tally.cpu_seconds:,.0f} CPU-seconds. Flagged: {sum(tally.flagged):,}. "
        f"Failed: {tally.failed:,}.</p>"
    )
    if tally.fitted:
        image = base64.b64encode(_draw(tally)).decode()
        yield f'<img alt="Kiel diagram and abundances" src="data:image/png;base64,{image}">'
        yield "<p>Each point is a star's posterior median.</p>"
    yield "<h2>Flags</h2>"
    flags = [(count, flag, explain(flag)) for flag, count in tally.flags.most_common()]
    yield _table(("Stars", "Flag", "Meaning"), flags) if flags else "<p>None.</p>"
    yield "<h2>Failures</h2>"
    yield from _failures(tally) if tally.failed else ["<p>None.</p>"]
    yield "<h2>Catalogue</h2>"
    yield f"<p>Columns not used: {escape(', '.join(catalogue['unused_columns'])) or 'none'}.</p>"
    yield from (f"<p>Note: {escape(note)}.</p>" for note in catalogue["notes"])
    yield "<details><summary>Columns, settings, priors, models and versions</summary>"
    yield f"<pre>{escape(json.dumps(provenance, indent=2, ensure_ascii=False))}</pre></details>"


def summary_page(tally: Tally, provenance: Mapping[str, Any]) -> str:
    title = escape(f"Survey of {provenance['catalogue']['file']}")
    head = f'<meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
    body = "\n".join([f"<h1>{title}</h1>", *_sections(tally, provenance)])
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'
