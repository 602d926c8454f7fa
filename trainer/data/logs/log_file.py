"""Reads a house's log: Home Assistant's history, a table such as ecobee's, or the agent's own."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.local_time import DEFAULT_TIMEZONE, STEP
from heatpilot.trainer.data.logs import air, names
from heatpilot.trainer.data.logs.agent_log import read_agent_log
from heatpilot.trainer.data.logs.channels import Channel, Channels, read_channels
from heatpilot.trainer.data.logs.choices import HeatUnit, LogChoices
from heatpilot.trainer.data.logs.heat import (
    Heat,
    is_flag,
    names_diversions,
    read_diversion,
    read_heat,
)
from heatpilot.trainer.data.logs.house_log import HouseLog, log_steps
from heatpilot.trainer.data.logs.times import known_zone
from heatpilot.trainer.data.series.weather_file import read_weather
from heatpilot.trainer.data.tables.csv_file import SizeLimits, lines_of, read_table
from heatpilot.trainer.data.tables.table import counted, listed

__all__ = ["LogChoices", "read_log"]

LOG_LIMITS = SizeLimits(bytes=400_000_000, cells=30_000_000)

_NO_CHOICES = LogChoices()
_HEAT_CURE = "give `heat_unit=`: kw, w, kwh, wh, modulation, percent, seconds or relative"
_ELECTRIC_CURE = "end its name with _w, _kw, _wh or _kwh"
# A flag that is on for longer says that hot water is allowed, not that it is being made.
_MOST_DIVERTED_SHARE = 0.4


def read_log(
    path: Path | str,
    choices: LogChoices = _NO_CHOICES,
    contents: Mapping[Path, bytes] | None = None,
) -> HouseLog:
    """A house's history on the quarter-hour grid.

    `contents` stands in for the log and its weather, where the files are on another machine.
    """
    path, contents = Path(path), contents or {}
    lines = lines_of(path, LOG_LIMITS, contents.get(path))
    if any(line.lstrip().startswith("{") for line in islice(lines, 3)):
        log = read_agent_log(path, lines)
    else:
        channels = read_channels(read_table(path, lines, LOG_LIMITS), choices)
        if choices.weather and not channels.times.is_anchored:
            raise UserError(
                f"{path}: its times state no zone, so the weather cannot be laid beside them; "
                "give `timezone=`, such as Europe/Berlin or UTC"
            )
        log = _from_channels(path, channels, choices)
    if choices.weather:
        weather = Path(choices.weather)
        log = _with_weather(log, weather, contents.get(weather), choices.timezone)
    return replace(log, understood=(*log.understood, *_coverage(path, log)))


def _from_channels(path: Path, channels: Channels, choices: LogChoices) -> HouseLog:
    chooser = names.Chooser(path, channels.found)
    outdoor = chooser.choose("outdoor", choices.outdoor, [names.is_outdoor])
    rooms = chooser.choose("indoor", choices.indoor, names.INDOOR)
    solar = chooser.choose("solar", choices.solar, [names.is_solar])
    stages = [] if choices.heat else _stages(channels.found)
    heaters = stages or chooser.choose("heat", choices.heat, names.HEAT)
    is_electric = bool(heaters) and not stages and all(map(names.is_electric, heaters))
    meters = []
    if choices.electric or not is_electric:
        meters = chooser.choose("electric", choices.electric, [names.is_electric])
    chooser.require(rooms, "indoor", "indoor temperature", names.could_be_air)
    if not choices.weather:
        chooser.require(outdoor, "outdoor", "outdoor temperature", names.could_be_air)
    chooser.require(heaters or meters, "heat", "heat", lambda c: not names.could_be_air(c))
    chooser.refuse_doubts()
    is_electric |= not heaters or [c.name for c in heaters] == [c.name for c in meters]
    heaters = heaters or meters

    extents = [room.spans(np.zeros(len(room.rows))) for room in rooms]
    first_s, last_s = min(e.starts_s[0] for e in extents), max(e.ends_s[-1] for e in extents)
    start, edges_s = log_steps(path, first_s, last_s)
    understood = [*channels.understood, channels.times.sentence]

    def say(role: str, used: list[Channel], meaning: str, joined: str = "the mean of") -> None:
        several = f"{joined} " if len(used) > 1 else ""
        understood.append(f"{role}: {several}{listed([c.name for c in used])}, {meaning}.")

    indoor_c, room_unit, meaning = air.read_rooms(rooms, choices.temperature_unit, edges_s)
    say("Indoor", rooms, meaning)
    outdoor_c, solar_w_m2, electric_kw = np.full_like(indoor_c, np.nan), None, None
    if outdoor:
        unit = choices.temperature_unit or room_unit
        read = [air.read_outdoor(channel, unit, indoor_c, edges_s) for channel in outdoor]
        outdoor_c = np.mean([values for values, _ in read], axis=0)
        say("Outdoor", outdoor, read[0][1])
    if solar:
        read = [air.read_solar(channel, edges_s) for channel in solar]
        solar_w_m2 = np.mean([values for values, _ in read], axis=0)
        say("Sun", solar, read[0][1])

    heat = _together(heaters, choices.heat_unit, edges_s, _HEAT_CURE)
    is_electric &= heat.is_kw
    role = "Heat, going by the electricity used" if is_electric else "Heat"
    say(role, heaters, heat.meaning, "the sum of" if heat.is_kw else "the mean of")
    if others := _other_plants(channels.found, heaters, heat.by_step, edges_s):
        understood.append(f"Steps with {listed(others)} are gaps, as their heat is not known.")
    if is_electric:
        electric_kw = heat.by_step
    elif meters:
        electric = _together(meters, None, edges_s, _ELECTRIC_CURE)
        if not electric.is_kw:
            raise UserError(f"{path}: {meters[0].name!r} is no electric power; {_ELECTRIC_CURE}")
        electric_kw = electric.by_step
        say("Electricity", meters, electric.meaning, "the sum of")

    modes = chooser.named("mode", choices.mode) if choices.mode else None
    diversions = _diversions(channels.found, heaters, modes, edges_s)
    is_diverted = np.zeros(len(indoor_c), dtype=bool)
    for channel, marks in diversions:
        is_diverted |= marks
        say("Defrost or hot water", [channel], f"in {marks.sum():,} steps")
    is_silent = channels.is_silent(edges_s)
    for series in indoor_c, outdoor_c, heat.by_step, solar_w_m2, electric_kw:
        if series is not None:
            series[is_silent] = np.nan
    return HouseLog(
        name=path.stem,
        start=start,
        indoor_c=indoor_c,
        outdoor_c=outdoor_c,
        heat=heat.by_step,
        heat_unit="electric_kw" if is_electric else "kw" if heat.is_kw else "modulation",
        solar_w_m2=solar_w_m2,
        electric_kw=electric_kw,
        is_diverted=is_diverted,
        understood=tuple(understood),
    )


def _stages(channels: list[Channel]) -> list[Channel]:
    """A thermostat's stages that ever ran. ecobee calls a furnace auxiliary, even the only one."""
    stages = list(filter(names.is_stage, channels))
    furnaces = [c for c in filter(names.is_other_plant, channels) if "aux" in c.words]
    running = ([c for c in kind if np.nanmax(c.numbers) > 0] for kind in (stages, furnaces))
    return next(filter(None, running), stages[:1])


def _together(channels: list[Channel], unit: HeatUnit | None, edges_s: Floats, cure: str) -> Heat:
    heats = [read_heat(channel, unit, edges_s, cure) for channel in channels]
    if len({heat.is_kw for heat in heats}) > 1:
        mixed = listed([channel.name for channel in channels])
        raise UserError(f"{channels[0].table.path}: {mixed} mix power and shares; give one kind")
    total = np.sum([heat.by_step for heat in heats], axis=0)
    meaning = " or ".join(dict.fromkeys(heat.meaning for heat in heats))
    return Heat(total if heats[0].is_kw else total / len(heats), heats[0].is_kw, meaning)


def _other_plants(
    channels: list[Channel], heaters: list[Channel], heat: Floats, edges_s: Floats
) -> list[str]:
    """Blanks `heat` where backup heat or cooling ran, and gives their names."""
    others = []
    for channel in filter(names.is_other_plant, channels):
        ran = channel.spans(np.sign(channel.numbers)).mean(edges_s) > 0
        if ran.any() and all(channel is not heater for heater in heaters):
            heat[ran] = np.nan
            others.append(channel.name)
    return others


def _diversions(
    channels: list[Channel], heaters: list[Channel], modes: list[Channel] | None, edges_s: Floats
) -> list[tuple[Channel, Bools]]:
    if modes:
        return [(channel, read_diversion(channel, edges_s)) for channel in modes]
    found = [
        (channel, read_diversion(channel, edges_s))
        for channel in channels
        if (names.is_diversion_flag(channel) and is_flag(channel))
        or (
            (names.could_name_mode(channel) or any(channel is heater for heater in heaters))
            and names_diversions(channel)
        )
    ]
    return [(channel, marks) for channel, marks in found if marks.mean() < _MOST_DIVERTED_SHARE]


def _with_weather(
    log: HouseLog, path: Path, content: bytes | None, timezone: str | None
) -> HouseLog:
    """The log with its gaps in outdoor temperature and sun filled from a weather file."""
    weather = read_weather(path, known_zone(timezone) if timezone else DEFAULT_TIMEZONE, content)
    steps = weather.steps.reindex(pd.date_range(log.start, periods=len(log.heat), freq=STEP))
    if weather.is_typical or steps["outdoor_c"].isna().mean() > 0.5:
        first, last = steps.index[0].date(), steps.index[-1].date()
        raise UserError(
            f"{path}: does not hold the measured weather from {first} to {last}; get it with: "
            f"heatpilot data `place=LATITUDE,LONGITUDE` `start={first}` `end={last}`"
        )
    understood = [*log.understood, *weather.understood, *weather.assumptions]

    def filled(own: Floats | None, column: str, role: str) -> Floats:
        given = steps[column].to_numpy()
        own = np.full_like(given, np.nan) if own is None else own
        if count := np.count_nonzero(np.isnan(own) & np.isfinite(given)):
            understood.append(f"{role}: from {path.name}, in {count:,} steps.")
        return np.where(np.isnan(own), given, own)

    outdoor_c = filled(log.outdoor_c, "outdoor_c", "Outdoor")
    has_sun = weather.steps["solar_w_m2"].any()
    solar_w_m2 = filled(log.solar_w_m2, "solar_w_m2", "Sun") if has_sun else log.solar_w_m2
    return replace(log, outdoor_c=outdoor_c, solar_w_m2=solar_w_m2, understood=tuple(understood))


def _coverage(path: Path, log: HouseLog) -> list[str]:
    """Sentences on the log's span and gaps. A log that lacks a whole series is refused."""
    needed = {"indoor temperature": log.indoor_c, "outdoor temperature": log.outdoor_c}
    needed["heat"] = log.heat
    for what, values in needed.items():
        if np.isnan(values).all():
            cure = "give `weather=`" if values is log.outdoor_c else "record it for some weeks"
            raise UserError(f"{path}: no quarter-hour has a known {what}; {cure}")
    is_gap = np.isnan(log.indoor_c + log.outdoor_c + log.heat)
    gaps = int(np.count_nonzero(np.diff(is_gap.astype(int), prepend=0) == 1))
    lost = f"{counted(gaps, 'gap')} of {is_gap.sum() * STEP_H:g} h in all"
    days = f"{len(is_gap) / STEPS_PER_DAY:.1f} days from {log.start:%Y-%m-%d %H:%M} UTC"
    no_sun = ["Sun: not in the log; `weather=` can supply it."] if log.solar_w_m2 is None else []
    return [*no_sun, f"{days}, with {lost if gaps else 'no gaps'}."]
