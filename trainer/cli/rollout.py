"""`heatpilot rollout`."""

import json
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from heatpilot.shared.validation import UserError

Sites = Annotated[
    list[str] | None,
    Option("--site", metavar="NAME", help="Repeat it, or put commas between names."),
]
BrokerAddress = Annotated[
    str | None, Option("--broker", metavar="HOST:PORT", show_default="localhost:1883")
]
BrokerConfig = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="TOML with an agent's broker table, for a login and TLS. "
        "HEATPILOT_BROKER__ variables outrank it.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, with every site.")]


class Action(StrEnum):
    KEY = "key"
    PUBLISH = "publish"
    BACK = "back"


def rollout(
    action: Annotated[Action, Argument(case_sensitive=False, show_default=False)],
    source: Annotated[
        Path | None,
        Argument(metavar="[ACTOR|FLEET_DIR]", help="A fleet's folder names its own sites."),
    ] = None,
    site: Sites = None,
    key: Annotated[Path, Option(metavar="FILE", help="The signing key.")] = Path("operator.key"),
    broker: BrokerAddress = None,
    config: BrokerConfig = None,
    wait: Annotated[float, Option(min=0, metavar="SECONDS", help="For the answers.")] = 30,
    all_the_way: Annotated[
        bool, Option("--all-the-way", help="With back: return to the gateway's own actor.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Send signed actors to gateways, or take them back. Exits 0 if all confirm, else 1.

    key: make the signing key if there is none, and print what an agent needs to opt in.
    publish: send an actor to sites, or each actor of a fleet to its site.
    back: undo each site's last roll-out.

    Example: heatpilot rollout publish run/actor.onnx --site home --broker localhost:1883
    """
    from heatpilot.trainer.cli.console import show
    from heatpilot.trainer.operations import keys

    if all_the_way and action != Action.BACK:
        raise UserError("--all-the-way goes with back")
    if action == Action.KEY:
        path = source or key
        is_new = not path.exists()
        public = keys.public_text(keys.make_key(path) if is_new else keys.read_key(path))
        lines = (
            f"# {'Made' if is_new else 'Read'} {path}; keep it secret, and keep a copy.\n"
            f'# To opt in, put this at the top of an agent\'s settings:\noperator_key = "{public}"'
        )
        show(json.dumps({"operator_key": public}) if as_json else lines)
        return

    from heatpilot.trainer.operations import targets
    from heatpilot.trainer.operations.connection import Connection, choose_broker
    from heatpilot.trainer.operations.rollout import Result, Rollout, read_actor

    named = targets.named_sites(site or ())
    if action == Action.PUBLISH and not source:
        raise UserError("name the actor, or the fleet's folder, to publish")
    if not source and not named:
        raise UserError("name the sites with --site, or a fleet's folder")
    actors = targets.actors_for(source, named) if source else {}
    if action == Action.PUBLISH and len(set(actors.values())) == 1:
        read_actor(next(iter(actors.values())))
    width = max(map(len, actors or named))

    def report(result: Result) -> None:
        if not as_json:
            line = f"{result.site:{width}}  {result.outcome:11}  {result.actor or '-':12}  "
            show((line + result.reason).rstrip())

    signing_key = keys.read_key(key)
    with Connection(choose_broker(config, broker)) as connection:
        job = Rollout(connection, signing_key, report)
        if action == Action.PUBLISH:
            results = job.publish(actors, wait)
        else:
            results = job.roll_back(list(actors or named), wait, all_the_way=all_the_way)
    counts = Counter(result.outcome for result in results)
    if as_json:
        show(json.dumps({"format": 1, "counts": counts, "sites": [r._asdict() for r in results]}))
    else:
        show(", ".join(f"{n:,} {outcome}" for outcome, n in counts.most_common()))
    raise Exit(0 if all(result.is_done for result in results) else 1)
