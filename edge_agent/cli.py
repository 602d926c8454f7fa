"""The entry point of `heatpilot-edge`. The agent is imported late, so that --help is quick."""

import argparse
import logging
import os
import sys
from importlib.metadata import version
from pathlib import Path


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="heatpilot-edge",
        description="Runs a heat pump over MQTT, from the gateway in the house.",
        epilog="Example: HEATPILOT_BROKER__HOST=192.168.1.10 heatpilot-edge check",
    )
    parser.add_argument("--version", action="version", version=f"heatpilot {version('heatpilot')}")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        help="control the heat pump until stopped",
        description="Controls the heat pump until it is stopped, and then hands it back.",
        epilog="Example: heatpilot-edge run --config edge.toml",
    )
    check = commands.add_parser(
        "check",
        help="test the settings, broker, topics, clock and actor",
        description="Tests all that the agent needs, and publishes nothing. Exits 2 if a line "
        "says MEND.",
        epilog="Example: heatpilot-edge check --config edge.toml",
    )
    check.add_argument(
        "--wait", type=float, default=10, metavar="SECONDS", help="how long to listen (default 10)"
    )
    for command in (run, check):
        command.add_argument(
            "--config", type=Path, metavar="FILE", help="TOML; HEATPILOT_ variables outrank it"
        )
    return parser


def main() -> None:
    arguments = _parser().parse_args()
    # NumPy would start a thread for each core, for sums that take microseconds.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from heatpilot.edge_agent.settings import load_settings
    from heatpilot.shared.validation import UserError

    try:
        settings = load_settings(arguments.config)
        if arguments.command == "check":
            from heatpilot.edge_agent.check import check

            logging.disable()  # its findings say all that the log would
            sys.exit(0 if check(settings, arguments.wait) else 2)
        from heatpilot.edge_agent.daemon import Agent

        logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
        Agent(settings).run()
    except UserError as error:
        print(f"heatpilot-edge: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
