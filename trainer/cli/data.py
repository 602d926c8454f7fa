"""`heatpilot data`."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from heatpilot.shared.files import write_atomically
from heatpilot.shared.validation import UserError


def _rare(sentence: str, metavar: str, variable: str) -> Any:
    panel = "Cache and mirrors"
    return Option(metavar=metavar, help=sentence, envvar=variable, rich_help_panel=panel)


def data(
    place: Annotated[
        str | None,
        Option(metavar="LAT,LON", help="Get its weather. It is sent rounded to about a kilometre."),
    ] = None,
    zone: Annotated[
        str | None,
        Option("--zone", metavar="ZONE", help="Get this bidding zone's prices: DE-LU, AT, SE3..."),
    ] = None,
    start: Annotated[
        str | None,
        Option(metavar="DATE", help="The first day.", show_default="the last whole winter's year"),
    ] = None,
    end: Annotated[str | None, Option(metavar="DATE", help="The last day, as 2025-06-30.")] = None,
    typical: Annotated[
        bool, Option("--typical", help="A typical year from PVGIS, in place of past weather.")
    ] = False,
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for weather.json and prices.json.")
    ] = Path(),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace other such files.")] = False,
    refresh: Annotated[bool, Option("--refresh", help="Download even what is cached.")] = False,
    cache: Annotated[
        Path | None, _rare("In place of ~/.cache/heatpilot.", "DIR", "HEATPILOT_CACHE")
    ] = None,
    weather_url: Annotated[
        str | None, _rare("In place of Open-Meteo's or PVGIS's.", "URL", "HEATPILOT_WEATHER_URL")
    ] = None,
    prices_url: Annotated[
        str | None, _rare("In place of Energy-Charts'.", "URL", "HEATPILOT_PRICES_URL")
    ] = None,
) -> None:
    """Download a place's weather (Open-Meteo, PVGIS) and a zone's prices (Energy-Charts).

    Example: heatpilot data --place 52.52,13.40 --zone DE-LU
    """
    if place is None and (zone is None or typical):
        raise UserError("give --place 52.52,13.40 for weather, --zone DE-LU for prices, or both")
    if typical and zone is None and (start or end):
        raise UserError("a typical year has no dates; leave out --typical, or --start and --end")
    from heatpilot.trainer.cli.console import show
    from heatpilot.trainer.data.series import downloads

    where = None if place is None else downloads.parse_place(place)
    period = downloads.parse_period(start, end, where, datetime.now(UTC).date())
    requests = {}
    if where and typical:
        requests["weather"] = downloads.typical_weather(where, weather_url)
    elif where:
        requests["weather"] = downloads.past_weather(where, period, weather_url)
    if zone is not None:
        requests["prices"] = downloads.past_prices(zone, period, prices_url)
    cache = cache or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "heatpilot")

    for kind, request in requests.items():
        path = out / f"{kind}.json"
        reply = downloads.fetch(request, path.name, cache, refresh=refresh)
        _save(path, reply.content, overwrite)
        show("\n".join(reply.sentences))
        show(f"{'Cached' if reply.is_cached else 'Downloaded'}. Use it as: --{kind} {path}")


def _save(path: Path, content: bytes, overwrite: bool) -> None:
    try:
        if not overwrite and path.exists() and path.read_bytes() != content:
            raise UserError(f"{path}: holds other data; choose another --out, or --overwrite")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; choose another --out") from None
