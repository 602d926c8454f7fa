"""A log's temperatures in °C and its sun in W/m2, whatever units it keeps them in."""

from typing import cast

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.units import celsius
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.channels import Channel
from heatpilot.trainer.data.logs.spans import Spans
from heatpilot.trainer.data.tables.units import (
    MOST_SOLAR_W_M2,
    OUTDOOR_RANGE_C,
    TEMPERATURE_SIGNS,
    TemperatureUnit,
    temperature_unit_in,
)

# A room's usual reading leaves no doubt about its unit.
_USUAL_ROOM: dict[TemperatureUnit, tuple[float, float]] = {
    "c": (5, 35),
    "f": (45, 95),
    "k": (278, 308),
}
# Sensors that fail report 0, 85 or -127.
_ROOM_RANGE_C = (0.01, 45)
_WATER_RANGE_C = (0.01, 84.9)
_MOST_FAULTY_SHARE = 0.2
_UNIT_CURE = "give `temperature_unit=`, or its own unit like `column=SIGNAL=COLUMN:F`"


def read_rooms(
    rooms: list[Channel], unit: TemperatureUnit | None, edges_s: Floats
) -> tuple[Floats, TemperatureUnit, str]:
    """The rooms' mean at each step's start, the first one's unit, and how they were read."""
    units = [_unit_of(room, unit) or _evident_unit(room) for room in rooms]
    read = [_in_celsius(*pair, _ROOM_RANGE_C) for pair in zip(rooms, units, strict=True)]
    indoor_c = np.mean([spans.at(edges_s[:-1]) for spans, _ in read], axis=0)
    signs = " and ".join(dict.fromkeys(TEMPERATURE_SIGNS[unit] for unit in units))
    return indoor_c, units[0], f"in {signs}{_faults(sum(faults for _, faults in read))}"


def read_outdoor(
    channel: Channel,
    unit: TemperatureUnit | None,
    room_unit: TemperatureUnit,
    indoor_c: Floats,
    edges_s: Floats,
) -> tuple[Floats, str]:
    named = _unit_of(channel, unit)
    spans, faults = _in_celsius(channel, named or room_unit, OUTDOOR_RANGE_C)
    outdoor_c = spans.smooth_mean(edges_s)
    is_stated = channel.stated_unit or temperature_unit_in(channel.words)
    if not is_stated and np.mean(outdoor_c > indoor_c + 3) > 0.5:
        raise UserError(
            f"{channel.table.path}: in {TEMPERATURE_SIGNS[named or room_unit]}, {channel.name!r} "
            f"is mostly warmer than the room; give `outdoor=` another column, or {_UNIT_CURE}"
        )
    like_room = "" if named else " like the room"
    return outdoor_c, f"in {TEMPERATURE_SIGNS[named or room_unit]}{like_room}{_faults(faults)}"


def read_water(channel: Channel, unit: TemperatureUnit | None) -> tuple[Spans, str]:
    unit = _unit_of(channel, unit) or "c"
    spans, faults = _in_celsius(channel, unit, _WATER_RANGE_C)
    return spans, f"in {TEMPERATURE_SIGNS[unit]}{_faults(faults)}"


def read_solar(channel: Channel, edges_s: Floats) -> tuple[Floats, str]:
    numbers = channel.numbers
    is_kw = "kw" in channel.words or ("w" not in channel.words and 0 < np.nanmax(numbers) <= 1.6)
    is_kw = channel.stated_unit == "kw/m2" if channel.stated_unit else is_kw
    solar_w_m2 = numbers * (1000 if is_kw else 1)
    is_faulty = (solar_w_m2 < -50) | (solar_w_m2 > MOST_SOLAR_W_M2)
    # Half of all rows are at night, whatever the unit.
    if is_faulty.sum() > 0.02 * np.count_nonzero(solar_w_m2):
        channel.cells.refuse(is_faulty, 0, "which is no irradiance in W/m2; give `solar=` another")
    spans = channel.spans(np.where(is_faulty, np.nan, np.maximum(solar_w_m2, 0)))
    return spans.mean(edges_s), f"in {'kW' if is_kw else 'W'}/m2{_faults(int(is_faulty.sum()))}"


def _unit_of(channel: Channel, chosen: TemperatureUnit | None) -> TemperatureUnit | None:
    unit = channel.stated_unit or temperature_unit_in(channel.words) or chosen
    if unit and unit not in TEMPERATURE_SIGNS:
        channel.cells.refuse(np.isfinite(channel.numbers), 0, "which is no temperature")
    return cast("TemperatureUnit | None", unit or channel.implied_unit)


def _evident_unit(room: Channel) -> TemperatureUnit:
    usual = np.nanmedian(room.numbers)
    for unit, (lowest, highest) in _USUAL_ROOM.items():
        if lowest <= usual <= highest:
            return unit
    raise UserError(
        f"{room.table.path}: {room.name!r} is usually {usual:.4g}, which is no room's temperature; "
        f"give `indoor=` another column, or {_UNIT_CURE}"
    )


def _in_celsius(
    channel: Channel, unit: TemperatureUnit, possible_c: tuple[float, float]
) -> tuple[Spans, int]:
    values_c = celsius(channel.numbers, unit)
    is_faulty = (values_c < possible_c[0]) | (values_c > possible_c[1])
    if is_faulty.sum() > _MOST_FAULTY_SHARE * np.isfinite(values_c).sum():
        problem = f"which cannot be right in {TEMPERATURE_SIGNS[unit]}; {_UNIT_CURE}"
        channel.cells.refuse(is_faulty, 0, problem)
    return channel.spans(np.where(is_faulty, np.nan, values_c)), int(is_faulty.sum())


def _faults(count: int) -> str:
    return f", without {count:,} impossible values" if count else ""
