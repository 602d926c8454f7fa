import json
from dataclasses import replace

import pytest

from heatpilot.edge_agent import store as store_module
from heatpilot.edge_agent.settings import Settings
from heatpilot.edge_agent.state import Device, Owner, State
from heatpilot.edge_agent.store import Store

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


@pytest.mark.parametrize("text", ['{"format": 2}', '{"closing": {"memory": [NaN]}}', "\0\0", "[]"])
def test_state_that_cannot_be_read_is_set_aside(store, text):
    store.path("state.json").write_text(text)
    assert store.load() == State()
    assert store.path("state.json.unread").read_text() == text


def test_the_log_is_bounded_and_a_torn_line_spoils_no_other(store, monkeypatch):
    monkeypatch.setattr(store_module, "LOG_FILE_BYTES", 1000)
    for step in range(500):
        store.record({"step": step})
    assert 1000 < sum(path.stat().st_size for path in store.folder.iterdir()) < 2200
    store.path("log.jsonl").write_text('{"format":1,"st')
    store.record({"step": 500})
    assert json.loads(store.path("log.jsonl").read_text().splitlines()[1]) == {
        "format": 1,
        "step": 500,
    }


def test_a_played_house_keeps_out_of_the_real_ones_files(store):
    Store(Settings(state_dir=store.folder, clock="mqtt")).save(CHOSEN)
    assert store.load() == State()
