from datetime import datetime

import pytest

from heatpilot.shared.steps import hours_of_week


@pytest.mark.parametrize(
    ("start", "hours"),
    [
        ("2025-01-05T23:45+01:00", [167.75, 0]),
        ("2025-03-30T01:45+01:00", [145.75, 147]),
        ("2025-10-26T02:45+02:00", [146.75, 146]),
    ],
)
def test_hours_follow_the_local_clock(start, hours):
    start_epoch_s = datetime.fromisoformat(start).timestamp()
    assert list(hours_of_week(start_epoch_s, 2, "Europe/Berlin")) == hours
