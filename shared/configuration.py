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
                    table[key] = config.parent / Path(value).expanduser()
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
    return validate(model, _merged(in_file, in_environment), " or ".join(places))


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merged(under.get(key), value) for key, value in over.items()}
    return over
