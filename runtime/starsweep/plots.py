"""Figures of a posterior. They need no screen, and leave matplotlib's state alone."""

import io
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from starsweep.arrays import Array
from starsweep.files import atomic_path
from starsweep.likelihood.term import View
from starsweep.posterior import Posterior, weighted_quantiles
from starsweep.quantities import describe

DATA, MODEL, FAINT = "#30343f", "#d1495b", "#9aa5b1"
_SPECTRUM_ROWS = 3
_CORNER = ("teff", "logg", "feh", "afe", "mass", "age", "distance", "av", "mass_ratio")
_UNITS = {"solMass": r"$M_\odot$", "solRad": r"$R_\odot$", "solLum": r"$L_\odot$"}
_DPI = 110


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain Figure only once pyplot has drawn something."""
        self.savefig(image := io.BytesIO(), format="png", dpi=_DPI)
        return image.getvalue()


class _Figures(dict[str, Figure]):
    def _ipython_display_(self) -> None:
        import_module("IPython.display").display(*self.values())


def _label(name: str) -> str:
    quantity = describe(name)
    assert quantity
    return quantity.symbol + (
        f" ({_UNITS.get(quantity.unit, quantity.unit)})" * bool(quantity.unit)
    )


def _figure(title: str, width: float, height: float) -> Figure:
    figure = _Figure((width, height), layout="constrained")
    figure.suptitle(title, parse_math=False, usetex=False)
    return figure


def _residual_axes(axes: Axes, residuals: Array) -> None:
    reach = max(3.5, 1.1 * float(np.quantile(np.abs(residuals), 0.999)))
    axes.axhline(0, color=MODEL, linewidth=0.7)
    axes.set(ylabel="residual (σ)", ylim=(-reach, reach))


def _spectrum(title: str, view: View) -> Figure:
    figure = _figure(title, 12, 8)
    rows = figure.subplots(2 * _SPECTRUM_ROWS, height_ratios=[3, 1.2] * _SPECTRUM_ROWS)
    parts = np.array_split(np.arange(len(view["flux"])), _SPECTRUM_ROWS)
    for (top, bottom), part in zip(rows.reshape(-1, 2), parts, strict=True):
        wavelength, continuum = view["wavelength"][part], view["continuum"][part]
        flux, model, error = (view[key][part] / continuum for key in ("flux", "model", "error"))
        # Lines are not drawn across gaps, or back to the start of the next order.
        steps = np.diff(wavelength, prepend=wavelength[0])
        x = np.where((steps < 0) | (steps > 10 * np.median(steps)), np.nan, wavelength)
        top.plot(x, flux, color=DATA, linewidth=0.6, label="data")
        top.plot(x, model, color=MODEL, linewidth=0.7, label="best model")
        top.set(ylabel="flux / continuum", xlim=(wavelength.min(), wavelength.max()))
        top.tick_params(labelbottom=False)
        bottom.sharex(top)
        bottom.plot(x, (flux - model) / error, color=DATA, linewidth=0.5)
        _residual_axes(bottom, (flux - model) / error)
    figure.legend(*rows[0].get_legend_handles_labels(), loc="upper right", ncols=2, frameon=False)
    rows[-1].set_xlabel("observed wavelength (Å)")
    return figure


def _sed(title: str, view: View) -> Figure:
    figure = _figure(title, 7.5, 5.5)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    order = np.argsort(view["wavelength"])
    view = {key: values[order] for key, values in view.items()}
    microns = view["wavelength"] / 1e4
    flux, model = (view["zero_point"] * 10 ** (-0.4 * view[key]) for key in ("magnitude", "model"))
    spread = np.abs(flux * 10 ** (0.4 * np.outer([-1, 1], view["error"])) - flux)
    top.errorbar(microns, flux, spread, fmt="o", color=DATA, markersize=4, label="data")
    top.plot(microns, model, "s", color=MODEL, fillstyle="none", markersize=9, label="best model")
    top.set(xscale="log", yscale="log", ylabel="flux density (Jy)")
    top.margins(0.06, 0.12)
    names = top.secondary_xaxis("top")
    names.set_xticks(
        microns, [band.decode() for band in view["band"]], rotation=90, size=6, parse_math=False
    )
    names.minorticks_off()
    top.legend(frameon=False)
    residuals = (view["model"] - view["magnitude"]) / view["error"]
    bottom.errorbar(microns, residuals, 1, fmt="o", color=DATA, markersize=4)
    _residual_axes(bottom, residuals)
    bottom.set_xlabel("wavelength (µm)")
    bottom.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    bottom.xaxis.set_major_formatter("{x:g}")
    bottom.xaxis.set_minor_formatter(NullFormatter())
    return figure


def _xp(title: str, view: View) -> Figure:
    figure = _figure(title, 7.5, 5.5)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    for side in (view["is_bp"] > 0, view["is_bp"] == 0):
        wavelength, flux, model = (view[key][side] for key in ("wavelength", "flux", "model"))
        lines = top.plot(wavelength, flux, "o", color=DATA, markersize=3)
        lines += top.plot(wavelength, model, color=MODEL, linewidth=1)
        bottom.plot(wavelength, 100 * (flux / model - 1), "o-", color=DATA, ms=3, linewidth=0.5)
    top.legend(lines, ["BP and RP", "best model"], frameon=False)
    top.set_ylabel("flux density (W/m²/nm)")
    bottom.axhline(0, color=MODEL, linewidth=0.7)
    bottom.set(xlabel="wavelength (nm)", ylabel="residual (%)")
    return figure


def _kiel(posterior: Posterior) -> Figure:
    figure = _figure(posterior.name, 6, 5.5)
    axes, even = figure.subplots(), posterior.resample(1000)
    if track := posterior.views.get("track"):
        label = f"best track: {track['mass_initial'][0]:.2f} $M_\\odot$"
        axes.plot(track["teff"], track["logg"], color=FAINT, linewidth=1, label=label, zorder=1)
    for suffix, colour, label in (("", MODEL, "posterior"), ("_secondary", DATA, "secondary")):
        if "teff" + suffix in even.samples:
            teff, logg = even["teff" + suffix], even["logg" + suffix]
            axes.scatter(teff, logg, 5, colour, alpha=0.3, linewidths=0, label=label)
    axes.set(xlabel=_label("teff"), ylabel=_label("logg"))
    axes.invert_xaxis()
    axes.invert_yaxis()
    axes.legend(frameon=False, markerscale=3)
    return figure


def _corner(posterior: Posterior, names: list[str]) -> Figure:
    import corner

    ends = [weighted_quantiles(posterior[n], posterior.weights, (0.001, 0.999)) for n in names]
    figure = _Figure((1.5 + 1.45 * len(names),) * 2)
    corner.corner(
        np.column_stack([posterior[name] for name in names]),
        weights=posterior.weights,
        range=[tuple(each + 0.05 * np.ptp(each) * np.array([-1, 1])) for each in ends],
        labels=[_label(name) for name in names],
        fig=figure,
        color=DATA,
        bins=24,
        smooth=1.0,
        levels=(0.683, 0.954),
        quantiles=(0.16, 0.5, 0.84),
        plot_datapoints=False,
        max_n_ticks=4,
        labelpad=0.12,
        quiet=True,
    )
    # A label at the very end of a panel would run into the next one's.
    for axis in (each for axes in figure.axes for each in (axes.xaxis, axes.yaxis)):
        (low, high), ticks = axis.get_view_interval(), axis.get_ticklocs()
        axis.set_ticks([tick for tick in ticks if 0.06 < (tick - low) / (high - low) < 0.94])
    figure.subplots_adjust(left=1.2 / figure.get_figwidth(), bottom=1.2 / figure.get_figheight())
    title = f"{posterior.name}\ncontours hold 68% and 95%"
    figure.suptitle(title, x=0.7, y=0.95, parse_math=False, usetex=False)
    return figure


def _figures(posterior: Posterior) -> Iterator[tuple[str, Figure]]:
    for name, view in posterior.views.items():
        if name.startswith("spectrum"):
            yield name, _spectrum(posterior.name, view)
        elif name == "photometry":
            yield "sed", _sed(posterior.name, view)
        elif name == "xp":
            yield name, _xp(posterior.name, view)
    if {"teff", "logg"} <= posterior.samples.keys():
        yield "kiel", _kiel(posterior)
    if names := [name for name in _CORNER if np.ptp(posterior.samples.get(name, 0))]:
        yield "corner", _corner(posterior, names)


def make_figures(posterior: Posterior, folder: Path | None) -> dict[str, Figure]:
    figures = _Figures(_figures(posterior))
    if folder:
        for name, figure in figures.items():
            with atomic_path(folder / f"{name}.png") as temporary:
                figure.savefig(temporary, dpi=_DPI)
    return figures
