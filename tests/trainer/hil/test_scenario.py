from pathlib import Path
from typing import get_args

import pytest

from heatpilot.shared.validation import UserError
from heatpilot.trainer.hil.scenario import OUTAGES, Kind, long_faults, random_faults, read_scenario


def test_the_shipped_week_has_every_kind_of_fault():
    assert {fault.kind for fault in read_scenario(Path("faults")).faults} == set(get_args(Kind))


def test_random_faults_are_seeded_and_within_the_stated_lengths():
    faults = read_scenario(Path("winter")).all_faults()
    assert faults == random_faults(1, 180) != random_faults(2, 180)
    assert max(fault.hours for fault in faults) == 12
    assert max(fault.hours for fault in faults if fault.kind in OUTAGES) == 0.5


def test_a_years_faults_last_for_up_to_three_weeks_and_come_in_every_season():
    faults = read_scenario(Path("year")).all_faults()
    assert faults == long_faults(1, 365) != long_faults(2, 365)
    assert {fault.at_hours // (24 * 92) for fault in faults if fault.hours == 21 * 24} == {
        0,
        1,
        2,
        3,
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format = 2", "format"),
        ('faults = [{kind = "offset", at_hours = 1, hours = 1}]', "a value goes with"),
        ('faults = [{kind = "stuck", target = "prices", at_hours = 1, hours = 1}]', "only the"),
        ('days = 1\nfaults = [{kind = "silent", at_hours = 30, hours = 1}]', "starts after"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(UserError, match=f"s.toml: .*{cause}"):
        read_scenario(tmp_path / "s.toml")
