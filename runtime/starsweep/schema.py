"""Strict, immutable settings objects, read from TOML with one-line errors."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from starsweep.errors import StarsweepError, suggestion
from starsweep.files import require_file


def read_toml(path: Path) -> dict[str, Any]:
    require_file(path)
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise StarsweepError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise StarsweepError(f"{path}: not valid TOML: {error}") from error


class Schema(BaseModel):
    """The base of recipes, settings and manifests: unknown keys are refused by name."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {suggestion(str(key), cls.model_fields)}")
        return given

    @classmethod
    def parse(cls, given: Any, source: object) -> Self:
        """Validate a mapping. `source` names where it came from, for the error message."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            cause = first["msg"].removeprefix("Value error, ")
            if first["type"] == "literal_error" and isinstance(first["input"], str):
                known = re.findall(r"'(.*?)'", cause)
                cause = f"unknown value '{first['input']}'; {suggestion(first['input'], known)}"
            raise StarsweepError(": ".join(filter(None, (str(source), where, cause)))) from error

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a TOML file."""
        return cls.parse(read_toml(Path(path)), path)
