"""The sun's path through the day and the year."""

import numpy as np

from heatpilot.shared.arrays import Floats

YEAR_DAYS = 365.25


def yearly_wave(day_of_year: Floats, peak_day: float) -> Floats:
    return np.cos(2 * np.pi * (day_of_year - peak_day) / YEAR_DAYS)


def sun_height(latitude_deg: Floats | float, day_of_year: Floats, past_noon_h: Floats) -> Floats:
    """The sine of the sun's elevation, or 0 at night."""
    latitude, declination = np.radians(latitude_deg), 0.409 * yearly_wave(day_of_year, 172)
    turning = np.cos(latitude) * np.cos(declination) * np.cos(past_noon_h * np.pi / 12)
    return np.asarray(np.maximum(np.sin(latitude) * np.sin(declination) + turning, 0))
