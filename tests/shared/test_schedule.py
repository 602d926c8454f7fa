import numpy as np
import pytest

from heatpilot.shared.schedule import DEFAULT_SCHEDULE, Schedule
from heatpilot.shared.validation import UserError, validate


def schedule_with(*periods):
    cool = {"start": "08:00", "end": "10:00", "lower_c": 16, "upper_c": 24}
    given = {"lower_c": 20, "upper_c": 22, "periods": [cool | period for period in periods]}
    return validate(Schedule, given, "house.toml")


def lower_c_by_hour(schedule):
    return schedule.band_at(np.arange(168.0))[0]


@pytest.mark.parametrize(
    ("hour_of_week", "band_c"),
    [
        (5.75, (18, 23)),
        (6, (20, 23)),
        (8, (17, 25)),
        (18, (20, 23)),
        (132, (20, 23)),
        (167, (18, 23)),
    ],
)
def test_the_default_schedule(hour_of_week, band_c):
    assert DEFAULT_SCHEDULE.band_at(np.array(hour_of_week)) == band_c


@pytest.mark.parametrize(
    ("days", "numbers"),
    [
        ("Mon-Wed", [0, 1, 2]),
        ("sat - mon", [0, 5, 6]),
        ("Friday, tue", [1, 4]),
        (["weekends"], [5, 6]),
    ],
)
def test_days_are_named_listed_or_spanned(days, numbers):
    at_nine = lower_c_by_hour(schedule_with({"days": days}))[9::24]
    assert list(np.flatnonzero(at_nine == 16)) == numbers


def test_sunday_night_runs_into_monday():
    lower_c = lower_c_by_hour(schedule_with({"days": "sun", "start": "23:00", "end": "2:00"}))
    assert list(np.flatnonzero(lower_c == 16)) == [0, 1, 167]


def test_the_later_period_holds():
    schedule = schedule_with({}, {"start": "09:00", "lower_c": 18})
    assert list(lower_c_by_hour(schedule)[7:11]) == [20, 16, 18, 20]


@pytest.mark.parametrize(
    ("period", "message"),
    [
        ({"days": "montag"}, "'montag' is not a day"),
        ({"days": []}, "one and seven days"),
        ({"start": "08:10"}, "not a time on a quarter-hour"),
        ({"lower_c": 24}, "at least 0.5 K above"),
    ],
)
def test_a_mistake_is_named(period, message):
    with pytest.raises(UserError, match=f"periods #1.*{message}"):
        schedule_with(period)
