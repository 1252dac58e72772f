"""Stellar parameters from spectra, photometry and parallaxes.

Each name is imported when it is first used, so that the command starts quickly.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from starsweep.api import *  # noqa: F403
    from starsweep.priors.distributions import *  # noqa: F403
    from starsweep.priors.dust import *  # noqa: F403
    from starsweep.priors.galaxy import *  # noqa: F403
    from starsweep.priors.stellar import *  # noqa: F403

# Or ONNX Runtime keeps an identifier in the user's home, and reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    return getattr(import_module("starsweep.api"), name)


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
