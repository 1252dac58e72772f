"""Reading the pickles inside hash-checked sources, with nothing allowed but arrays and tables."""

import io
import pickle
from types import SimpleNamespace
from typing import Any

import numpy as np

_ALLOWED = {
    "numpy": {"dtype", "ndarray"},
    "collections": {"OrderedDict"},
    "astropy.table.table": {"Table"},
    "astropy.table.column": {"Column"},
    "astropy.units.quantity": {"Quantity"},
    "astropy.units.core": {
        "CompositeUnit",
        "IrreducibleUnit",
        "PrefixUnit",
        "Unit",
        "_recreate_irreducible_unit",
    },
}
_reconstruct_array = np.empty(0).__reduce__()[0]
_NUMPY_CORE = SimpleNamespace(_reconstruct=_reconstruct_array)
_STAND_INS = {
    ("numpy.core.multiarray", "_reconstruct"): _reconstruct_array,
    # dill reaches that same function through an import and an attribute look-up.
    ("dill._dill", "_import_module"): lambda *_: _NUMPY_CORE,
    ("dill._dill", "_get_attr"): lambda _, name: vars(_NUMPY_CORE)[name],
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name in _ALLOWED.get(module, ()):
            return super().find_class(module, name)
        if (module, name) in _STAND_INS:
            return _STAND_INS[module, name]
        raise pickle.UnpicklingError(f"{module}.{name} is neither an array nor a table")


def load_data_pickle(content: bytes) -> Any:
    """Unpickle a member of a verified `Source`. Never give this a user's file."""
    return _DataUnpickler(io.BytesIO(content)).load()
