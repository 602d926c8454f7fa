from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from heatpilot.shared.tariff import LocalTimes, Tariff
from heatpilot.shared.validation import UserError, validate

SPOT = np.array([-0.2, 0.1])


def test_vat_is_paid_on_spot_and_fee():
    np.testing.assert_allclose(Tariff(fee_per_kwh=0.1, vat_percent=25).all_in(SPOT), [-0.125, 0.25])


def test_a_flat_tariff_ignores_the_spot_price():
    np.testing.assert_allclose(Tariff(spot_factor=0, fee_per_kwh=0.3).all_in(SPOT), 0.3)


def prices_from(tariff, local_time, steps=4):
    start = datetime.fromisoformat(local_time).replace(tzinfo=ZoneInfo("Europe/Berlin"))
    times = LocalTimes.of_steps(start.timestamp(), steps, "Europe/Berlin")
    return tariff.all_in(np.zeros(steps), times).tolist()


WINTER_PEAK = {"months": "oct-mar", "days": "weekdays", "start": "17:00", "end": "21:00"}
TIMED = Tariff(fee_per_kwh=0.25, periods=[WINTER_PEAK | {"fee_per_kwh": 1.0}])


@pytest.mark.parametrize(
    ("local_time", "fees"),
    [
        ("2026-01-05T16:30", [0.25, 0.25, 1.0, 1.0]),
        ("2026-03-30T20:30", [1.0, 1.0, 0.25, 0.25]),  # the day after the clocks changed
        ("2026-01-03T17:00", [0.25] * 4),  # a Saturday
        ("2026-04-01T17:00", [0.25] * 4),
    ],
)
def test_a_fee_holds_in_its_months_days_and_local_hours(local_time, fees):
    assert prices_from(TIMED, local_time) == fees


def test_a_later_period_holds_over_an_earlier_one_and_past_midnight():
    periods = [
        {"start": "00:00", "end": "24:00", "fee_per_kwh": 0.5},
        {"days": "sun", "start": "19:00", "end": "03:00", "fee_per_kwh": 0.125},
    ]
    assert prices_from(Tariff(periods=periods), "2026-01-05T02:30") == [0.125, 0.125, 0.5, 0.5]


def test_export_is_paid_without_fee_or_vat():
    tariff = Tariff(fee_per_kwh=0.2, vat_percent=19, export_per_kwh=0.01, export_spot_factor=0.5)
    np.testing.assert_allclose(tariff.export_price(SPOT), [-0.09, 0.06])


def test_only_what_is_set_of_the_later_settings_is_stored():
    assert set(Tariff().model_dump()) == {"spot_factor", "fee_per_kwh", "vat_percent"}
    assert Tariff.model_validate_json(TIMED.model_dump_json()) == TIMED


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"currency": "EUR", "fee_per_kwh": 15}, "looks like cents; write 0.15"),
        ({"fee_per_kwh": 0.15, "export_per_kwh": 8}, "write 0.08"),
        ({"periods": [WINTER_PEAK | {"months": "13", "fee_per_kwh": 1}]}, "'13' is not a month"),
    ],
)
def test_an_implausible_tariff_is_refused_with_its_cause(given, cause):
    with pytest.raises(UserError, match=cause):
        validate(Tariff, given, "house.toml")
