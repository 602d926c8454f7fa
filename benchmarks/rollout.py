"""Agents on one Mosquitto, under the fleet's ACL, take a roll-out and a rollback, and refuse a
tampered actor, while a played clock asks each for five decisions a second."""

import argparse
import getpass
import hashlib
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import onnx

from benchmarks.edge_common import mosquitto, peak_mb
from benchmarks.tables import print_table
from heatpilot.models import STARTER_ACTOR
from heatpilot.shared import topics
from heatpilot.shared.actor_file import ACTOR_NAME
from heatpilot.shared.ids import short_id
from heatpilot.trainer.hil.processes import LOOPBACK, LocalBroker, agent_environment, agent_process
from heatpilot.trainer.hil.wire import Wire
from heatpilot.trainer.pipeline.ota.keys import make_key, public_text

ACL = Path(__file__).parents[1] / "deploy/fleet/acl"
TICK_S, MISSED_AFTER_S, STAGE_S = 0.2, 30.0, 300.0
HEATPILOT = [sys.executable, "-c", "from heatpilot.trainer.cli.main import main; main()"]


class Stage(NamedTuple):
    name: str
    as_expected: int
    seconds: float
    decisions: int
    missed: int
    delays_s: list[float]


def guarded_broker(folder: Path, program: str, users: list[str], more_acl: str = "") -> LocalBroker:
    """With the fleet's ACL. Each user's password is its name backwards."""
    (folder / "passwords").write_text("".join(f"{user}:{user[::-1]}\n" for user in users))
    subprocess.run(["mosquitto_passwd", "-U", folder / "passwords"], check=True)
    (folder / "acl").write_text(ACL.read_text() + more_acl)
    config = f"user {getpass.getuser()}\npassword_file {folder}/passwords\nacl_file {folder}/acl"
    return LocalBroker(folder, program, config)


class Drill:
    def __init__(self, stack: ExitStack, folder: Path, program: str, count: int) -> None:
        self.folder, self.sites = folder, [f"home-{number}" for number in range(count)]
        # The bench plays every house, and later an intruder who has got past the ACL.
        bench_acl = "\npattern read heatpilot/%u/clock\nuser bench\ntopic readwrite #\n"
        self.broker = guarded_broker(folder, program, [*self.sites, "operator", "bench"], bench_acl)
        stack.callback(self.broker.stop, kill=True)
        self.broker.start()
        self.wire = Wire(self.broker.login(username="bench", password="hcneb"), "bench")
        self.wire.connect()
        self.latest: dict[str, dict[str, bytes]] = {site: {} for site in self.sites}
        self.wire.client.on_message = self._hear
        names = (topics.MODULATION, topics.STATUS, topics.AVAILABILITY, "rollout/#")
        self.wire.client.subscribe([(topics.topic("+", name), 0) for name in names])
        self.time = datetime(2026, 1, 12, tzinfo=UTC)
        self._heard_s: dict[str, float] = {}

        common = {"operator_key": public_text(make_key(folder / "operator.key")), "clock": "mqtt"}
        self.agents = []
        for site in self.sites:
            own = {"site": site, "state_dir": folder / site, "discovery": False}
            agent = agent_process(common | own | self._login(site), folder / f"{site}.log")
            stack.callback(agent.stop, kill=True)
            agent.start()
            self.agents.append(agent)
        self.wire.wait(lambda: all(topics.AVAILABILITY in each for each in self.latest.values()))

    def stages(self, actor: Path) -> Iterator[Stage]:
        ids = {site: self._own_copy(actor, site) for site in self.sites}
        starter = dict.fromkeys(self.sites, short_id(STARTER_ACTOR.read_bytes()))
        yield self._stage("roll-out", self._operator("publish"), "running", ids)
        yield self._stage("rollback", self._operator("back"), "rolled_back", starter)
        yield self._stage("tampered actor", self._tamper(), "refused", starter)

    def _own_copy(self, actor: Path, site: str) -> str:
        model, path = onnx.load(actor), self.folder / "fleet" / site / ACTOR_NAME
        model.doc_string = site
        path.parent.mkdir(parents=True)
        onnx.save(model, path)
        return short_id(path.read_bytes())

    def _operator(self, action: str) -> Callable[[], bool]:
        command = [*HEATPILOT, "rollout", action, "fleet", "--wait", str(STAGE_S)]
        environment = agent_environment(self._login("operator"))
        child = subprocess.Popen(
            command, cwd=self.folder, env=environment, stdout=subprocess.DEVNULL
        )

        def has_ended() -> bool:
            if child.poll():
                raise RuntimeError(f"rollout {action} exited with {child.returncode}")
            return child.returncode == 0

        return has_ended

    def _tamper(self) -> Callable[[], bool]:
        """An actor that loads, under the last signature, with the order rewritten to fit it."""
        for site in self.sites:
            actor = (self.folder / "fleet" / site / ACTOR_NAME).read_bytes()
            actor = actor.replace(site.encode(), site.upper().encode())
            signature, body = self.latest[site][topics.ORDER].split(b" ", 1)
            order = json.loads(body) | {"size": len(actor), "withdrawn": []}
            order |= {"sha256": hashlib.sha256(actor).hexdigest(), "sequence": 2**52}
            self.wire.client.publish(topics.topic(site, topics.ACTOR), actor)
            forged = signature + b" " + json.dumps(order).encode()
            self.wire.client.publish(topics.topic(site, topics.ORDER), forged)
        return lambda: all(self._said(site, topics.ANSWER)["reason"] for site in self.sites)

    def _stage(
        self, name: str, has_ended: Callable[[], bool], outcome: str, actors: dict[str, str]
    ) -> Stage:
        started_s, delays_s, asked = time.monotonic(), [], 0
        is_over = False
        while not is_over:
            is_over = has_ended() or time.monotonic() - started_s > STAGE_S
            delays_s += self._tick()
            asked += len(self.sites)
        as_expected = sum(
            self._said(site, topics.ANSWER)["outcome"] == outcome
            and self._said(site, topics.STATUS).get("actor") == actors[site]
            for site in self.sites
        )
        seconds = time.monotonic() - started_s
        return Stage(name, as_expected, seconds, asked, asked - len(delays_s), delays_s)

    def _tick(self) -> list[float]:
        """The delay of each decision that came, with a command, from an actor."""
        self.time += timedelta(minutes=15)
        self._heard_s.clear()
        sent_s = time.monotonic()
        posts = {topics.INDOOR: 21 + self.time.minute / 100, topics.OUTDOOR: 2}
        for site in self.sites:
            self.latest[site].pop(topics.MODULATION, None)
            for name, value in (posts | {topics.CLOCK: self.time.isoformat()}).items():
                self.wire.client.publish(topics.topic(site, name), str(value))
        with suppress(TimeoutError):
            self.wire.wait(lambda: len(self._heard_s) == len(self.sites), MISSED_AFTER_S)
        self.wire.wait(lambda: time.monotonic() > sent_s + TICK_S)
        return [
            heard_s - sent_s
            for site, heard_s in self._heard_s.items()
            if topics.MODULATION in self.latest[site]
            and (status := self._said(site, topics.STATUS))["mode"] == "actor"
            and datetime.fromisoformat(status["time"]) == self.time
        ]

    def _hear(self, client: Any, _: Any, message: Any) -> None:
        _, site, name = message.topic.split("/", 2)
        self.latest[site][name] = message.payload
        if name == topics.STATUS:
            self._heard_s[site] = time.monotonic()

    def _said(self, site: str, name: str) -> dict[str, Any]:
        return dict(json.loads(self.latest[site].get(name, "{}")))

    def _login(self, user: str) -> dict[str, Any]:
        address = {"host": LOOPBACK, "port": self.broker.port}
        return {"broker": address | {"username": user, "password": user[::-1]}}


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--agents", type=int, default=50)
    options.add_argument("--actor", type=Path, default=STARTER_ACTOR)
    arguments = options.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="heatpilot-rollout-")))
        drill = Drill(stack, folder, mosquitto(), arguments.agents)
        stages = list(drill.stages(arguments.actor))
        most_mb = max(peak_mb(agent.pid) for agent in drill.agents)
    print_table(
        ("", "sites as expected", "s", "decisions", "missed", "tick to status: median, worst, ms"),
        (
            (
                name,
                f"{good} of {arguments.agents}",
                f"{seconds:.1f}",
                f"{asked:,}",
                missed,
                "{:.0f}, {:.0f}".format(*np.percentile(delays_s or [np.nan], [50, 100]) * 1000),
            )
            for name, good, seconds, asked, missed, delays_s in stages
        ),
    )
    print(f"The largest agent's peak resident memory: {most_mb:.1f} MB")
    sys.exit(any(stage.missed or stage.as_expected < arguments.agents for stage in stages))


if __name__ == "__main__":
    main()
