import json
from dataclasses import replace

import pytest

from heatpilot.edge_agent import store as store_module
from heatpilot.edge_agent.demand import heat_balance
from heatpilot.edge_agent.settings import Settings
from heatpilot.edge_agent.state import Device, Owner, State
from heatpilot.edge_agent.store import Store
from heatpilot.shared.telemetry import LogRow

CHOSEN = State(decisions=5, owner=Owner(mode="away", target_c=21), device=Device(3, 2.5))


@pytest.fixture
def store(tmp_path):
    return Store(Settings(state_dir=tmp_path))


def test_a_torn_write_loses_no_choice(store):
    store.save(CHOSEN)
    store.save(replace(CHOSEN, decisions=6))
    assert store.load().decisions == 6
    recent = store.path("recent.json")
    recent.write_bytes(recent.read_bytes()[:200])
    assert store.load() == CHOSEN


def test_ordinary_steps_are_not_synced(store):
    for decisions in range(5, 100):
        store.save(replace(CHOSEN, decisions=decisions))
    assert json.loads(store.path("state.json").read_text())["decisions"] == 5


def test_format_1_keeps_opening(store):
    closing = '"closing": {"memory": [0.5], "modulation": 0.25, "room": {"estimate_c": 20.5}}'
    store.path("state.json").write_text(f'{{"format": 1, "owner": {{"mode": "off"}}, {closing}}}')
    state = store.load()
    assert (state.owner.mode, state.closing.memory, state.closing.room.estimate_c) == (
        "off",
        (0.5,),
        20.5,
    )


@pytest.mark.parametrize(("written", "full_lift_k"), [(None, 50), (3, 35)])
def test_the_slope_of_format_1_is_kept_unless_it_came_from_guesses(store, written, full_lift_k):
    room = {"heat_sum": 288 * 0.35, "lift_sum_k": 288 * 20}
    stored = {"format": 1, "closing": {"room": room}, "device": {"written": written}}
    store.path("state.json").write_text(json.dumps(stored))
    assert heat_balance(store.load().closing.demand, None).full_lift_k == pytest.approx(full_lift_k)


@pytest.mark.parametrize("text", ['{"format": 3}', '{"closing": {"memory": [NaN]}}', "\0\0", "[]"])
def test_state_that_cannot_be_read_is_set_aside(store, text):
    store.path("state.json").write_text(text)
    assert store.load() == State()
    assert store.path("state.json.unread").read_text() == text


def test_the_log_is_bounded_and_a_torn_line_spoils_no_other(store, monkeypatch):
    monkeypatch.setattr(store_module, "LOG_FILE_BYTES", 10_000)
    for step in range(500):
        store.record(LogRow(time=str(step)))
    assert 10_000 < sum(path.stat().st_size for path in store.folder.iterdir()) < 22_000
    store.path("log.jsonl").write_text('{"format":1,"st')
    store.record(LogRow(time="last"))
    assert json.loads(store.path("log.jsonl").read_text().splitlines()[1])["time"] == "last"


def test_a_played_house_keeps_out_of_the_real_ones_files(store):
    Store(Settings(state_dir=store.folder, clock="mqtt")).save(CHOSEN)
    assert store.load() == State()
