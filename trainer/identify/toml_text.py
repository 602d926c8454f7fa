"""TOML with comments, for people to read and edit."""

import json
import textwrap
from collections.abc import Mapping

_COMMENT_COLUMN, _WIDTH = 30, 100


def comment(*paragraphs: str) -> str:
    lines = (line for text in paragraphs for line in textwrap.wrap(_printable(text), _WIDTH - 2))
    return "".join(f"# {line}\n" for line in lines)


def table(name: str, settings: Mapping[str, object], notes: Mapping[str, str] | None = None) -> str:
    """An empty `name` is the top of the file. Settings that are None are left out."""
    lines = [f"[{name}]"] if name else []
    for key, value in settings.items():
        if isinstance(value, list | tuple) and value and isinstance(value[0], dict):
            lines += [f"{key} = [", *(f"  {_value(row)}," for row in value), "]"]
        elif value is not None:
            line, note = f"{key} = {_value(value)}", (notes or {}).get(key)
            lines.append(f"{line:{_COMMENT_COLUMN}} # {note}" if note else line)
    return "".join(f"{line}\n" for line in lines)


def _value(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_value(item)}' for key, item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float):
        return f"{value:.12g}"
    return json.dumps(_printable(value) if isinstance(value, str) else value, ensure_ascii=False)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
