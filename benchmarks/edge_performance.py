"""The agent's speed, size and idle load, and its delay under a flood, over Mosquitto."""

import json
import socket
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.edge_common import TIMEZONE, house_of, mosquitto, parser, peak_mb
from benchmarks.tables import print_table
from heatpilot.shared import topics
from heatpilot.trainer.hil.bench import Bench, agent_settings, open_bench
from heatpilot.trainer.hil.homes import season_for
from heatpilot.trainer.hil.play import play
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.hil.wet_home import scenario_for
from heatpilot.trainer.hil.wire import Wire
from heatpilot.trainer.sim.house import House

Row = tuple[str, str, str]
FLOOD_PER_S, FLOOD_S, IDLE_S = 5000, 3.0, 20.0
OVERSIZED_BYTES = 2_000_000


def in_lockstep(actor: Path, house: House) -> Iterator[Row]:
    scenario = scenario_for(house, Scenario(days=28))
    season = season_for(scenario, None, None, TIMEZONE)
    settings = agent_settings(actor, house, TIMEZONE, scenario)
    with open_bench(settings, mosquitto=mosquitto()) as bench:
        assert bench.agent is not None
        played = play(bench, scenario, house, season)
        p50, p99 = np.percentile(
            [step.status["decision_ms"] for step in played.exchanges], [50, 99]
        )
        yield "decision, median and p99", f"{p50:.2f} and {p99:.2f} ms", "1 ms at p99"
        yield "decisions a second in lockstep", f"{scenario.steps / played.seconds:.0f}", "200"
        yield "peak resident memory", f"{peak_mb(bench.agent.pid):.0f} MB", "120 MB"

        prices = [{"start": f"2026-01-12T{hour:02}:00:00Z", "value": 0.3} for hour in range(24)]
        floods = {
            "readings": (topics.INDOOR, "20.5"),
            "price lists": (topics.PRICES, json.dumps(prices)),
        }
        for name, (topic, payload) in floods.items():
            delay_s, per_s = under_flood(bench, topic, payload)
            yield f"slowest decision under {per_s:,.0f} {name} a second", f"{delay_s:.3f} s", "1 s"
        bench.wire.publish(topics.PRICES, b"9" * OVERSIZED_BYTES)
        bench.wait(lambda: not bench.wire.client.want_write())
        yield f"decision behind {OVERSIZED_BYTES / 1e6:g} MB", f"{tick_s(bench):.3f} s", "1 s"
        yield "peak resident memory after these", f"{peak_mb(bench.agent.pid):.0f} MB", "120 MB"


def tick_s(bench: Bench) -> float:
    """From a clock message to its command."""
    wire = bench.wire
    last = datetime.fromisoformat(json.loads(wire.latest[topics.STATUS])["time"])
    wire.heard.clear()
    started_s = time.perf_counter()
    wire.publish(topics.CLOCK, (last.astimezone(UTC) + timedelta(minutes=15)).isoformat())
    bench.wait(lambda: wire.heard[topics.MODULATION] and wire.heard[topics.STATUS])
    return time.perf_counter() - started_s


def under_flood(bench: Bench, topic: str, payload: str) -> tuple[float, float]:
    """The slowest decision, and the rate that the flood reached."""
    flooder = Wire(bench.wire.broker, bench.wire.site)
    flooder.connect()
    if isinstance(sock := flooder.client.socket(), socket.socket):
        sock.setblocking(True)

    def flood() -> None:
        for sent in range(int(FLOOD_PER_S * FLOOD_S)):
            if sent % 50 == 0:
                time.sleep(max(started_s + sent / FLOOD_PER_S - time.perf_counter(), 0))
            flooder.publish(topic, payload)
        took_s.append(time.perf_counter() - started_s)

    started_s, delays_s = time.perf_counter(), []
    took_s: list[float] = []
    threading.Thread(target=flood).start()
    while not took_s:
        delays_s.append(tick_s(bench))
        time.sleep(0.1)
    flooder.close()
    return max(delays_s), FLOOD_PER_S * FLOOD_S / took_s[0]


def on_its_own_clock(actor: Path) -> Iterator[Row]:
    with open_bench({"actor": actor.resolve()}, mosquitto=mosquitto()) as bench:
        assert bench.agent is not None
        bench.wait_until("online")
        starts_s = []
        for _ in range(3):
            bench.agent.stop()
            bench.wait_until("offline")
            started_s = time.perf_counter()
            bench.agent.start()
            bench.wait_until("online")
            starts_s.append(time.perf_counter() - started_s)
        yield "from start to online, median of 3", f"{median(starts_s):.2f} s", "2 s"

        bench.wire.publish(topics.INDOOR, "20.5")
        time.sleep(2)
        # The process's CPU clock counts nanoseconds; the usual counters tick only every 10 ms.
        cpu_clock = (~bench.agent.pid << 3) | 2
        before_s = time.clock_gettime(cpu_clock)
        time.sleep(IDLE_S)
        share = (time.clock_gettime(cpu_clock) - before_s) / IDLE_S
        yield f"idle CPU over {IDLE_S:g} s", f"{share:.3%}", "0.1%"


def main() -> None:
    arguments = parser(__doc__).parse_args()
    size = ("actor file", f"{arguments.actor.stat().st_size / 1e6:.2f} MB", "1 MB")
    rows = (*in_lockstep(arguments.actor, house_of(arguments)), *on_its_own_clock(arguments.actor))
    print_table(("", "measured", "target"), (*rows, size))


if __name__ == "__main__":
    main()
