"""Users' mistakes, and the validated settings files in which most of them are made."""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

MAX_SETTINGS_BYTES = 1_000_000

ModelT = TypeVar("ModelT", bound=BaseModel)


class UserError(Exception):
    """A mistake that the user can mend. Commands print it and exit 2, without a traceback."""


class Frozen(BaseModel):
    """Settings that cannot change, hold only finite numbers and refuse unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_settings(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for name in given:
                if name not in known:
                    choices = get_close_matches(str(name).lower(), known, n=1) or known
                    raise ValueError(f"unknown setting {name!r}; use {', '.join(choices)}")
        return given


def explain(error: ValidationError) -> str:
    """Each problem with its place. The given values are left out, as they may be secrets."""
    problems = []
    for problem in error.errors()[:10]:
        place = ".".join(str(part) for part in problem["loc"])
        cause = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{place}: {cause}" if place else cause)
    return "; ".join(problems)


def validate(model: type[ModelT], given: object, source: object) -> ModelT:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise UserError(f"{source}: {explain(error)}") from None


def read_text(path: Path, max_bytes: int = MAX_SETTINGS_BYTES, errors: str = "strict") -> str:
    try:
        with path.open(encoding="utf-8-sig", errors=errors) as file:
            text = file.read(max_bytes + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    if len(text) > max_bytes:
        raise UserError(f"{path}: larger than the limit of {max_bytes:,} bytes")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: not valid TOML: {error}") from None
