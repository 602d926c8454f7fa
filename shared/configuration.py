"""Settings from a TOML file and from HEATPILOT_ variables."""

from pathlib import Path
from typing import Any, cast

from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from heatpilot.shared.validation import ModelT, UserError, read_toml, validate


def configure(model: type[ModelT], config: Path | None) -> ModelT:
    """The environment outranks the file, whose relative paths start at its own folder."""
    in_file = read_toml(config) if config else {}
    for table in (in_file, in_file.get("broker")):
        if config and isinstance(table, dict):
            for key, value in table.items():
                if key.endswith(("actor", "_dir", "_file")) and isinstance(value, str):
                    table[key] = config.parent / in_home(value, f"{config}: {key}")
    source = EnvSettingsSource(
        cast(type[BaseSettings], model),
        env_prefix="HEATPILOT_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
    )
    try:
        in_environment = source()
    except SettingsError as error:
        raise UserError(f"a HEATPILOT_ variable is not valid JSON: {error}") from None
    places = [str(place) for place in (config, in_environment and "HEATPILOT_ variables") if place]
    return validate(model, merged(in_file, in_environment), " or ".join(places))


def in_home(path: Path | str, place: str) -> Path:
    """With a leading ~ replaced."""
    try:
        return Path(path).expanduser()
    except (RuntimeError, ValueError):
        raise UserError(
            f"{place}: {str(path)!r:.60} names no user's home; give the full path"
        ) from None


def merged(under: Any, over: Any) -> Any:
    """Tables are merged key by key, at any depth."""
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: merged(under.get(key), value) for key, value in over.items()}
    return over
