"""A broker, an agent and a wire to them: started here, or found where the user says."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from heatpilot.shared import topics
from heatpilot.shared.actor_file import ActorFile, ActorInfo
from heatpilot.shared.broker import Broker
from heatpilot.trainer.evaluation.kpis import case_settings
from heatpilot.trainer.hil.processes import LocalBroker, Process, agent_process
from heatpilot.trainer.hil.pump import output_settings
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.hil.wet_home import wet_settings
from heatpilot.trainer.hil.wire import TIMEOUT_S, Wire
from heatpilot.trainer.sim.house import House


@dataclass(frozen=True)
class Bench:
    wire: Wire
    broker: LocalBroker | None  # None where it is not ours to stop
    agent: Process | None

    def wait(self, is_done: Callable[[], object], timeout_s: float = TIMEOUT_S) -> None:
        """Like the wire's, but raises ChildProcessError as soon as our agent is dead."""
        agent = self.agent
        self.wire.wait(lambda: is_done() or (agent and agent.exit_code is not None), timeout_s)
        if agent and not is_done():
            raise ChildProcessError(
                f"the agent exited with {agent.exit_code}: {agent.last_words()}"
            )

    def wait_until(self, availability: str) -> None:
        self.wait(lambda: self.wire.latest.get(topics.AVAILABILITY) == availability)


def agent_settings(
    actor_path: Path, house: House, timezone: str, scenario: Scenario, *, real_time: bool = False
) -> dict[str, Any]:
    """What the owner of `house` would configure."""
    info = ActorInfo(limits=house.heat_pump.guard_limits(), schedule=house.schedule)
    settings = _settings(actor_path, info, timezone, real_time)
    settings["output"] = output_settings(scenario)
    return settings | (wet_settings(house) if house.wet else {})


def case_agent_settings(actor_path: Path, *, real_time: bool = False) -> dict[str, Any]:
    return _settings(actor_path, case_settings(ActorFile.load(actor_path)), "UTC", real_time)


def _settings(actor_path: Path, info: ActorInfo, timezone: str, real_time: bool) -> dict[str, Any]:
    return {
        "actor": actor_path.resolve(),
        "clock": "system" if real_time else "mqtt",
        "timezone": timezone,
        "plan": False,  # it changes no command, and would take most of a year's play
        "limits": info.limits.model_dump(mode="json"),
        "schedule": info.schedule.model_dump(mode="json"),
    }


@contextmanager
def open_bench(
    settings: Mapping[str, Any] | None,
    outside: Broker | None = None,
    *,
    site: str | None = None,
    mosquitto: str | None = None,
) -> Iterator[Bench]:
    """Starts a broker unless there is one `outside`, and an agent if there are `settings`."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="heatpilot-hil-")))
        broker = agent = None
        if outside is None:
            broker = LocalBroker(folder, mosquitto)
            stack.callback(broker.stop, kill=True)
            broker.start()
            outside = broker.login()
        # A site of its own, so that on a shared broker no real pump hears the harness.
        wire = Wire(outside, site or f"hil-{secrets.token_hex(4)}")
        wire.connect()
        leftovers = [topics.PRICES, topics.WEATHER]
        stack.callback(_clear, wire, leftovers)
        if settings is not None:
            leftovers += [topics.STATUS, topics.AVAILABILITY]
            login = outside.model_dump(mode="json", exclude={"password_file"})
            login["password"] = outside.read_password()
            own = {"site": wire.site, "state_dir": folder, "discovery": False, "broker": login}
            agent = agent_process({**settings, **own}, folder / "agent.log")
            stack.callback(agent.stop)
            agent.start()
        yield Bench(wire, broker, agent)


def _clear(wire: Wire, retained: list[str]) -> None:
    """Leaves nothing retained on the broker."""
    for name in retained:
        sent = wire.client.publish(topics.topic(wire.site, name), b"", qos=1, retain=True)
        with suppress(OSError, RuntimeError):
            wire.wait(sent.is_published, timeout_s=2)
    wire.close()
