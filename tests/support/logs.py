"""A simulated home's log, and the forms in which users bring one."""

import numpy as np
import pandas as pd

ENTITIES = ["indoor_temperature", "outdoor_temperature", "solar_irradiance", "heat_pump_modulation"]


def simulated_log(days=14, start="2025-01-06", row_s=900, seed=0):
    """A one-state home under a setback thermostat, with a column for each of ENTITIES."""
    times = pd.date_range(start, periods=days * 86400 // row_s, freq=f"{row_s}s", tz="UTC")
    hours = np.arange(len(times)) * row_s / 3600
    phase = np.random.default_rng(seed).uniform(0, 6)
    outdoor_c = 3 - 3 * np.cos(hours * np.pi / 12) + 5 * np.sin(hours / 19 + phase)
    solar_w_m2 = np.maximum(-300 * np.cos(hours * np.pi / 12) - 80, 0)
    rows, room_c = [], 20.0
    for hour, out_c, sun in zip(hours % 24, outdoor_c.tolist(), solar_w_m2.tolist(), strict=True):
        heat = round(min(max((21.5 if 6 <= hour < 22 else 18.5) - room_c, 0), 1), 2)
        rows.append((round(room_c, 1), round(out_c, 1), round(sun), heat))
        room_c += ((out_c - room_c) / 40 + 1.1 * heat + sun / 1500) * row_s / 3600
    return pd.DataFrame(rows, times.rename("time"), ENTITIES)


def write_wide(path, frame):
    """`frame` has an index of times in UTC."""
    frame.set_axis(_stamps(frame.index, "s")).to_csv(path, index_label="time")
    return path


def write_history(path, frame, *, only_changes=True):
    """As Home Assistant exports it: entity after entity, with NaN as unavailable."""
    stamps = _stamps(frame.index, "ms")
    with path.open("w") as file:
        file.write("entity_id,state,last_changed\n")
        for name, values in frame.items():
            entity = name if "." in name else f"sensor.{name}"
            states = ["unavailable" if pd.isna(value) else str(value) for value in values]
            for state, before, stamp in zip(states, [None, *states], stamps, strict=False):
                if state != before or not only_changes:
                    file.write(f"{entity},{state},{stamp}\n")
    return path


def _stamps(index, unit):
    return np.datetime_as_string(index.tz_convert(None).to_numpy(), unit, timezone="UTC").tolist()
