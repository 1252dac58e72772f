"""What Starsweep understands of BP/RP spectra, as labelled lines."""

from collections import Counter
from collections.abc import Iterator

from starsweep.errors import StarsweepError
from starsweep.readers.xp import XpTable
from starsweep.xp.spectrum import SampledXp, XpSpectrum

_STARS_CHECKED = 100


def _form(spectrum: XpSpectrum) -> str:
    if isinstance(spectrum, SampledXp):
        span = "{:g} to {:g} nm".format(*spectrum.wavelength[[0, -1]])
        errors = "no errors" if spectrum.error is None else "errors"
        return f"{spectrum.release} flux from {span}, with {errors}"
    sides = spectrum.sides.values()
    errors = "no errors"
    if all(side.errors is not None for side in sides):
        errors = "errors" if any(side.correlations is None for side in sides) else "covariances"
    held = " and ".join(map(str.upper, spectrum.sides))
    return f"{spectrum.release} coefficients of {held}, with {errors}"


def describe_xp(found: XpTable) -> Iterator[tuple[str, str]]:
    count, forms = len(found.table), Counter[str]()
    for index in range(min(count, _STARS_CHECKED)):
        try:
            forms[_form(found.record(index).spectrum())] += 1
        except StarsweepError as error:
            forms[f"cannot be fitted: {error}"] += 1
    yield "kind", f"Gaia BP/RP spectra of {count} star{'s' * (count > 1)}"
    for form, stars in forms.most_common():
        yield f"{stars} of the first {forms.total()}", form
