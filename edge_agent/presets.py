"""Expands `preset = "name"` in the settings, from presets.toml."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from heatpilot.shared.configuration import merged


@cache
def presets() -> dict[str, dict[str, dict[str, Any]]]:
    return tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))


def expand(family: str, given: Any) -> Any:
    """The preset's settings with the user's on top."""
    if not isinstance(given, dict) or "preset" not in given:
        return given
    own = dict(given)
    name = str(own.pop("preset")).lower()
    if name not in presets()[family]:
        raise ValueError(f"{name!r} is not a preset; use one of {', '.join(presets()[family])}")
    preset = dict(presets()[family][name])
    preset = merged(presets()["bridge"].get(preset.pop("like", ""), {}), preset)
    names = {key: own.pop(key, preset.pop(key, None)) for key in ("device", "base")}
    if missing := [key for key in preset.pop("needs", ()) if key not in own]:
        raise ValueError(f"the preset {name} also needs {', '.join(missing)}")
    kept = {key: value for key, value in preset.items() if key not in own}
    if names["device"] is None and "{device}" in str(kept):
        raise ValueError(f"the preset {name} also needs device, as in {preset['topic']}")
    return _filled(kept, names) | own


def _filled(setting: Any, names: dict[str, Any]) -> Any:
    if isinstance(setting, dict):
        return {key: _filled(value, names) for key, value in setting.items()}
    if isinstance(setting, list):
        return [_filled(value, names) for value in setting]
    return setting.format(**names) if isinstance(setting, str) else setting
