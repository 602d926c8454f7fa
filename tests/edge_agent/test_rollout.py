"""An agent's side of a roll-out, in-process, with the real check in its own process."""

import hashlib
import time
import weakref

import numpy as np
import onnx
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from heatpilot.edge_agent.inputs.payloads import Message
from heatpilot.edge_agent.ota import updater
from heatpilot.edge_agent.ota.updater import Updater
from heatpilot.edge_agent.settings import Settings
from heatpilot.edge_agent.setup import ActorWatch
from heatpilot.edge_agent.store import Store
from heatpilot.shared import orders, topics
from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.ids import short_id
from heatpilot.trainer.pipeline.ota.keys import public_text
from tests.support.actors import steady, write_actor

KEY, OTHER_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32) for n in (1, 2))


def order_for(actor, sequence, key=KEY, site="home", **more):
    sha256 = hashlib.sha256(actor).hexdigest() if actor else None
    order = orders.Manifest(site=site, sequence=sequence, sha256=sha256, size=len(actor), **more)
    return orders.sign(order, key)


class Gateway:
    def __init__(self, folder):
        self.folder = folder
        self.own_id = short_id(write_actor(folder / "own.onnx", steady(0.4)).read_bytes())
        self.settings = Settings(actor=folder / "own.onnx", state_dir=folder / "state")
        self.restart()

    def restart(self, key=KEY):
        self.rollout = Updater(ActorWatch(self.settings), Store(self.settings), public_text(key))
        return self.rollout.answer

    def actor(self, policy, **info):
        return write_actor(self.folder / "new.onnx", policy, **info).read_bytes()

    def send(self, order, actor=b""):
        for name, payload in ((topics.ACTOR, actor), (topics.ORDER, order)):
            self.rollout.hear(Message(topics.topic("home", name), payload))
        return self.settle()

    def settle(self):
        while self.rollout.is_busy:
            self.rollout.advance()
            time.sleep(0.01)
        return self.rollout.answer

    def shelved(self):
        return sorted(path.stem[-12:] for path in self.settings.state_dir.glob("*.onnx"))


@pytest.fixture
def gateway(tmp_path, monkeypatch):
    monkeypatch.setattr(updater, "_REST_AFTER_REFUSAL_S", 0)
    return Gateway(tmp_path)


def test_the_last_two_actors_are_kept_and_each_can_be_withdrawn(gateway):
    actors = [gateway.actor(steady(level)) for level in (0.1, 0.2, 0.3)]
    _, second, third = map(short_id, actors)
    for sequence, actor in enumerate(actors, 1):
        answer = gateway.send(order_for(actor, sequence), actor)
        assert (answer.outcome, answer.actor) == ("running", short_id(actor))
    assert gateway.shelved() == sorted([second, third])
    assert gateway.restart().actor == third

    answer = gateway.send(order_for(b"", 4, withdrawn=[third]))
    assert (answer.outcome, answer.actor) == ("rolled_back", second)
    assert gateway.send(order_for(b"", 5, withdrawn=[third, second])).actor == gateway.own_id
    assert (gateway.restart().actor, gateway.shelved()) == (gateway.own_id, [])


def swelling(g):
    zeros = g("Expand", g("Mul", g.first("applied"), 0.0), np.array([1, 100_000_000]))
    return g.mean(g("Tanh", zeros))


def test_what_fails_a_check_is_refused_with_its_cause_and_changes_nothing(gateway):
    good, other = gateway.actor(steady(0.1)), gateway.actor(steady(0.2))
    broken, swollen = gateway.actor(steady(1.5)), gateway.actor(swelling)
    two_actuators, huge = gateway.actor(steady(0.1), actuators=2), bytes(1_000_001)
    signature = order_for(good, 1).split(b" ")[0]
    cases = [
        (order_for(good, 1), other, "not the one that was signed"),
        (order_for(good, 1), good[:-1], "bytes that were signed"),
        (signature + b" " + order_for(other, 1).split(b" ")[1], other, "signature"),
        (order_for(good, 1, OTHER_KEY), good, "signature"),
        (order_for(b"", 1, OTHER_KEY), b"", "signature"),
        (order_for(good, 1, site="next-door"), good, "for the site next-door"),
        (order_for(huge, 1), huge, "larger than the limit"),
        (order_for(b"text", 1), b"text", "not an ONNX file"),
        (order_for(broken, 1), broken, "fails a trial decision"),
        (order_for(swollen, 1), swollen, "the actor: "),
        (order_for(two_actuators, 1), two_actuators, "2 actuators"),
        (b"x" * 3000, good, "order is larger"),
        (signature + b' {"format": 2}', good, "later release"),
    ]
    for order, actor, cause in cases:
        answer = gateway.send(order, actor)
        assert (answer.outcome, answer.order) == ("refused", short_id(order)), cause
        assert answer.actor == gateway.own_id
        assert cause in gateway.rollout.problem
    assert gateway.shelved() == []
    assert gateway.send(order_for(good, 1), good).actor == short_id(good)
    assert gateway.rollout.problem is None


def test_an_actor_cannot_take_its_weights_from_the_gateways_files(gateway, monkeypatch):
    monkeypatch.chdir(gateway.folder)
    model = onnx.load_from_string(gateway.actor(steady(0.1)))
    onnx.save(model, "split.onnx", save_as_external_data=True, location="private", size_threshold=0)
    actor = (gateway.folder / "split.onnx").read_bytes()
    assert gateway.send(order_for(actor, 1), actor).outcome == "refused"


def test_an_old_order_cannot_be_replayed_even_after_a_restart(gateway):
    actor = gateway.actor(steady(0.1))
    gateway.send(order_for(actor, 1), actor)
    rollback = order_for(b"", 2, withdrawn=[short_id(actor)])
    gateway.send(rollback)
    gateway.restart()
    answer = gateway.send(order_for(actor, 1), actor)
    assert (answer.outcome, answer.actor) == ("refused", gateway.own_id)
    assert "replay" in answer.reason
    assert gateway.send(rollback).outcome == "rolled_back"


def test_an_order_waits_for_its_actor(gateway):
    actor = gateway.actor(steady(0.1))
    assert gateway.send(order_for(actor, 1)).outcome == "waiting"
    gateway.rollout.hear(Message(topics.topic("home", topics.ACTOR), actor))
    assert gateway.settle().actor == short_id(actor)


def test_a_new_key_or_a_damaged_file_ends_an_actors_charge(gateway):
    actor = gateway.actor(steady(0.1))
    gateway.send(order_for(actor, 1), actor)
    assert gateway.restart(OTHER_KEY).actor == gateway.own_id
    assert gateway.restart().actor == short_id(actor)
    gateway.rollout.actors.path.write_bytes(gateway.actor(steady(0.9)))
    answer = gateway.restart()
    assert (answer.outcome, answer.actor) == ("reverted", gateway.own_id)


def test_a_disk_that_fails_refuses_an_actor_but_not_a_rollback(gateway):
    first, second = gateway.actor(steady(0.1)), gateway.actor(steady(0.2))
    gateway.send(order_for(first, 1), first)
    (gateway.settings.state_dir / ".home.rollout.json.part").mkdir()
    answer = gateway.send(order_for(second, 2), second)
    assert (answer.outcome, answer.actor) == ("refused", short_id(first))
    assert gateway.shelved() == [short_id(first)]
    assert gateway.send(order_for(b"", 3, withdrawn=[short_id(first)])).actor == gateway.own_id


def test_the_owners_limits_and_schedule_outrank_the_operators(gateway):
    own = {"limits": {"min_on_minutes": 30}, "schedule": {"lower_c": 21, "upper_c": 23}}
    gateway.settings = Settings.model_validate(
        gateway.settings.model_dump(exclude_unset=True) | own
    )
    gateway.restart()
    actor = gateway.actor(steady(0.1), schedule={"lower_c": 12, "upper_c": 23})
    assert gateway.send(order_for(actor, 1), actor).outcome == "running"
    info = gateway.rollout.actors.setup.info
    assert (info.limits.min_on_minutes, info.schedule.lower_c) == (30, 21)


@given(st.data())
def test_no_byte_of_an_order_can_change_unnoticed(data):
    message = bytearray(order_for(b"actor", 7))
    orders.require_signature(bytes(message), public_text(KEY))
    at = data.draw(st.integers(message.index(b" "), len(message) - 1) | st.integers(0, 84))
    message[at] ^= data.draw(st.integers(1, 255))
    with pytest.raises(orders.Refusal):
        orders.require_signature(bytes(message), public_text(KEY))


def test_an_actor_is_let_go_before_the_next_is_loaded(gateway, monkeypatch):
    running, load, alive = weakref.ref(gateway.rollout.actors.setup.actor), ActorFile.load, []
    monkeypatch.setattr(ActorFile, "load", lambda path: alive.append(running()) or load(path))
    actor = gateway.actor(steady(0.1))
    assert gateway.send(order_for(actor, 1), actor).outcome == "running"
    assert alive == [None]
