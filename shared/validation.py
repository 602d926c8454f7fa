"""Users' mistakes, and the validated settings files in which most of them are made."""

import re
import tomllib
from collections.abc import Container
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

MAX_SETTINGS_BYTES = 1_000_000
MAX_KEY_PARTS = 32
# tomllib's memory grows with the square of a dotted key's length.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_KEY_PART}){{{MAX_KEY_PARTS}}}", re.MULTILINE)

_PLAIN_CAUSES = {
    "missing": "required, but missing",
    "tuple_type": "should be a list in square brackets",
    "model_type": "should be a table of settings",
    "float_parsing": "should be a plain number such as 1.5, with no unit",
}

ModelT = TypeVar("ModelT", bound=BaseModel)


class UserError(Exception):
    """A mistake that the user can mend. Commands print it and exit 2, without a traceback."""


class _UnknownName(ValueError):
    def __init__(self, name: str, text: str) -> None:
        super().__init__(text)
        self.name = name


class Frozen(BaseModel):
    """Settings that cannot change, hold only finite numbers, and refuse unknown names.

    A known name may be written in any letter case.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _match_names(cls, given: Any) -> Any:
        if not isinstance(given, dict) or cls.model_config["extra"] != "forbid":
            return given
        names = (field.alias or name for name, field in cls.model_fields.items())
        known, matched = {name.lower(): name for name in names}, {}
        for written, value in given.items():
            if (name := str(written).lower()) not in known:
                choices = get_close_matches(name, known.values(), n=1) or known.values()
                raise _UnknownName(name, f"unknown setting {written!r}; use {', '.join(choices)}")
            if known[name] in matched:
                raise ValueError(f"{known[name]} is given twice; remove one")
            matched[known[name]] = value
        return matched


def explain(error: ValidationError, top_names: Container[str] = ()) -> str:
    """Each problem with its place. The given values are left out, as they may be secrets."""
    problems = []
    for problem in error.errors()[:10]:
        parts = (
            f" #{part + 1}" if isinstance(part, int) else f".{part}" for part in problem["loc"]
        )
        place = "".join(parts).removeprefix(".")
        cause = _PLAIN_CAUSES.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        raised = problem.get("ctx", {}).get("error")
        if isinstance(raised, _UnknownName) and raised.name in top_names:
            cause = f"{raised.name} does not belong here; move it above the first [table]"
        problems.append(f"{place}: {cause}" if place else cause)
    return "; ".join(problems)


def validate(model: type[ModelT], given: object, source: object) -> ModelT:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise UserError(f"{source}: {explain(error, model.model_fields)}") from None


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    if len(content) > max_bytes:
        raise UserError(f"{path}: larger than the limit of {max_bytes:,} bytes")
    return content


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
    """With its names in lower case, so that they merge with defaults and options."""
    text = read_text(path)
    if deep := _DEEP_KEY.search(text):
        line = text.count("\n", 0, deep.start()) + 1
        raise UserError(f"{path}, line {line}: a name has more than {MAX_KEY_PARTS} dotted parts")
    try:
        return dict(_in_lower_case(tomllib.loads(text)))
    except (ValueError, RecursionError) as error:
        cure = "write numbers like 1.5, and put times and words in quotes"
        raise UserError(f"{path}: not valid TOML: {error}; {cure}") from None


def _in_lower_case(node: Any) -> Any:
    """A name that is there in both cases is left for the validation to refuse."""
    if not isinstance(node, dict):
        return node
    return {
        key if key.lower() in node else key.lower(): _in_lower_case(value)
        for key, value in node.items()
    }
