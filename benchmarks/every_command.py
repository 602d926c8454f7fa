"""Each command on a small input, and on one ten times the usual size. Name some to run only those.

Training is cut to a few updates, as its length does not depend on the input. It needs GNU time.
"""

import json
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, chdir
from datetime import UTC, datetime
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.edge_common import mosquitto
from benchmarks.fit_logs import UNLOGGED_DAYS, thermostat_log
from benchmarks.fleet_common import write_homes
from benchmarks.tables import print_table
from heatpilot.models import STARTER_DIR
from heatpilot.shared import topics
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.hil.processes import LOOPBACK, LocalBroker
from heatpilot.trainer.pipeline.ota.connection import OperatorClient
from heatpilot.trainer.pipeline.ota.keys import make_key
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from tests.support.logs import write_history
from tests.support.training import write_tiny_config

SEED, TIMEZONE = 77, "Europe/Berlin"
SERIES = "--weather weather-{n}.json --prices prices-{n}.json"
BRIEFLY = "--config brief.toml --out {name}-{n}"
MIRRORS = "--weather-url {url}/weather-{n}.json --prices-url {url}/prices-{n}.json --cache cache"
# The options, what the size counts, and the two sizes.
CASES = {
    "init": ("--floor-area 140 --built 1998 --emitter floor --capacity-kw 8", "house", [1]),
    "data": (f"--place 52.5,13.4 --zone DE-LU {MIRRORS} --out data-{{n}}", "years", [1, 10]),
    "fit": ("log-{n}.csv --out fitted-{n}.toml", "days of history", [14, 140]),
    "transfer": (f"--building {EXAMPLE_HOUSE} {SERIES} {BRIEFLY}", "years", [1, 10]),
    "train": (f"{SERIES} {BRIEFLY}", "years", [1, 10]),
    "export": ("exported", "run", [1]),
    "evaluate": (f"starter {SERIES}", "years", [1, 10]),
    "hil": ("--scenario days-{n}.toml --out hil-{n}", "days", [7, 70]),
    "continual": (
        "--task log-{n}.csv --config plant.toml --out c{n}",
        "days of history",
        [14, 140],
    ),
    "fleet": (f"homes-{{n}} --workers 1 {BRIEFLY}", "homes", [2, 20]),
    "rollout": ("publish starter --site {sites} --wait 0 {broker}", "offline sites", [10, 1000]),
    "health": ("{broker}", "sites", [10, 10_000]),
}


class Mirror(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def write_inputs() -> None:
    for years in 1, 10:
        start = datetime(2025 - years, 7, 1, tzinfo=UTC)
        season = generated_season(SEED, start, 365 * years, TIMEZONE)
        hours = pd.date_range(start, periods=len(season) // 4, freq="h")
        hourly = {
            "time": list(hours.strftime("%Y-%m-%dT%H:%M")),
            "temperature_2m": season.outdoor_c[::4].round(1).tolist(),
            "shortwave_radiation": season.solar_w_m2[::4].round().tolist(),
        }
        weather = {"utc_offset_seconds": 0, "hourly": hourly}
        prices = {
            "unix_seconds": hours.as_unit("s").astype(int).tolist(),
            "price": (1000 * season.spot_per_kwh[::4]).round(2).tolist(),
            "unit": "EUR / MWh",
        }
        Path(f"weather-{years}.json").write_text(json.dumps(weather))
        Path(f"prices-{years}.json").write_text(json.dumps(prices))
    for days in 14, 140:
        start = datetime(2024, 11, 4, tzinfo=UTC)
        season = generated_season(SEED, start, days + UNLOGGED_DAYS, TIMEZONE)
        log = thermostat_log(read_house(EXAMPLE_HOUSE), season).resample("1min").ffill()
        write_history(Path(f"log-{days}.csv"), log, only_changes=False)
    for days in 7, 70:
        Path(f"days-{days}.toml").write_text(f"days = {days}")
    for count in 2, 20:
        write_homes(Path(f"homes-{count}"), count)
    write_tiny_config(Path("brief.toml"))
    write_tiny_config(Path("plant.toml"), steps=96, updates=2, validations=1, model_updates=25)
    for name in "starter", "exported":
        shutil.copytree(STARTER_DIR, name)
    make_key(Path("operator.key"))


def leave_statuses(broker: LocalBroker, sites: list[str]) -> None:
    status = json.dumps({"time": datetime.now(UTC).isoformat(), "mode": "actor"}).encode()
    with OperatorClient(broker.login()) as connection:
        for site in sites:
            connection.retain(site, topics.AVAILABILITY, b"online")
            connection.retain(site, topics.STATUS, status)
        connection.settle()


def effort(command: str, expected_code: int = 0) -> tuple[float, float, float]:
    """CPU seconds with its child processes, wall seconds, and the peak in MB."""
    program, *arguments = command.split()
    # A process starts with its parent's peak, which is this one's, so a small one starts it.
    timer = ["time", "--output", "time.txt", "--format", "%U %S %e %M"]
    path = Path(sys.executable).with_name(program)
    ended = subprocess.run([*timer, path, *arguments], capture_output=True, text=True, check=False)
    if ended.returncode != expected_code:
        sys.exit(f"{command:.200}\n{ended.stdout[-2000:]}{ended.stderr}")
    user_s, system_s, wall_s, peak_kb = map(float, Path("time.txt").read_text().split()[-4:])
    return user_s + system_s, wall_s, peak_kb / 1024


def rows(names: list[str], url: str, broker: LocalBroker) -> Iterator[list[str]]:
    for name in names:
        options, unit, sizes = CASES[name]
        row = [f"`{name}`", f"{effort(f'heatpilot {name} --help')[0]:.2f}"]
        row.append(f"{', '.join(f'{n:,}' for n in sizes)} {unit}")
        for n in sizes:
            sites = [f"{name}-{number}" for number in range(n)]
            if name == "health":
                leave_statuses(broker, sites)
            known = {"name": name, "n": n, "url": url}
            known |= {"sites": ",".join(sites), "broker": f"--broker {LOOPBACK}:{broker.port}"}
            command = f"heatpilot {name} {options.format(**known)}"
            row.append("{:.1f} / {:.1f} / {:.0f}".format(*effort(command, name == "rollout")))
        yield row + [""] * (len(sizes) == 1)


def main() -> None:
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="heatpilot-commands-"))
        stack.enter_context(chdir(folder))
        write_inputs()
        server = stack.enter_context(ThreadingHTTPServer((LOOPBACK, 0), Mirror))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = "allow_anonymous true\nmax_queued_messages 200000"
        broker = LocalBroker(Path(folder), mosquitto(), config)
        stack.callback(broker.stop, kill=True)
        broker.start()
        print_table(
            ("command", "--help, CPU s", "input", "small: CPU s / wall s / MB", "large"),
            rows(sys.argv[1:] or list(CASES), f"http://{LOOPBACK}:{server.server_port}", broker),
        )


if __name__ == "__main__":
    main()
