"""`heatpilot rollout` and its subcommands."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from heatpilot.shared.validation import UserError
from heatpilot.trainer.cli.broker_options import AsJson, BrokerAddress, BrokerConfig, Sites

if TYPE_CHECKING:
    from heatpilot.trainer.pipeline.ota.rollout import SiteResult, UpdateCampaign

KeyFile = Annotated[Path, Option("--key", metavar="FILE", help="The signing key.")]
Wait = Annotated[float, Option(min=0, metavar="SECONDS", help="For the sites' answers.")]
_KEY_FILE, _WAIT_S = Path("operator.key"), 30

rollout = Typer(
    name="rollout",
    help="Send signed actors to gateways, or take them back.\n\n"
    "Example: heatpilot rollout publish fleet --config operator.toml",
    no_args_is_help=True,
)


@rollout.command()
def key(key_file: KeyFile = _KEY_FILE, as_json: AsJson = False) -> None:
    """Make the signing key if there is none, and print what an agent needs to opt in.

    Example: heatpilot rollout key
    """
    from heatpilot.trainer.cli.console import show
    from heatpilot.trainer.pipeline.ota import keys

    is_new = not key_file.exists()
    public = keys.public_text(keys.make_key(key_file) if is_new else keys.read_key(key_file))
    lines = (
        f"# {'Made' if is_new else 'Read'} {key_file}; keep it secret, and keep a copy.\n"
        f'# To opt in, put this at the top of an agent\'s settings:\noperator_key = "{public}"'
    )
    show(json.dumps({"operator_key": public}) if as_json else lines)


@rollout.command()
def publish(
    source: Annotated[
        Path,
        Argument(
            metavar="ACTOR_OR_FLEET", help="An actor or run, with --site; or a fleet's folder."
        ),
    ],
    site: Sites = None,
    key_file: KeyFile = _KEY_FILE,
    broker: BrokerAddress = None,
    config: BrokerConfig = None,
    wait: Wait = _WAIT_S,
    as_json: AsJson = False,
) -> None:
    """Send an actor to sites, or each released actor of a fleet to its site.

    Exits 0 if all confirm, else 1.

    Example: heatpilot rollout publish run/actor.onnx --site home
    """
    from heatpilot.trainer.pipeline.ota import targets
    from heatpilot.trainer.pipeline.ota.rollout import read_actor

    actors = targets.actors_for(source, targets.named_sites(site or ()))
    if len(set(actors.values())) == 1:
        read_actor(next(iter(actors.values())))
    _run_campaign(lambda job: job.publish(actors, wait), actors, key_file, broker, config, as_json)


@rollout.command()
def back(
    fleet: Annotated[
        Path | None, Argument(metavar="FLEET", help="A fleet's folder, which names its sites.")
    ] = None,
    site: Sites = None,
    all_the_way: Annotated[
        bool, Option("--all-the-way", help="Return to the gateway's own actor.")
    ] = False,
    key_file: KeyFile = _KEY_FILE,
    broker: BrokerAddress = None,
    config: BrokerConfig = None,
    wait: Wait = _WAIT_S,
    as_json: AsJson = False,
) -> None:
    """Undo each site's last roll-out.

    Exits 0 if all confirm, else 1.

    Example: heatpilot rollout back fleet --config operator.toml
    """
    from heatpilot.trainer.pipeline.ota import targets

    if not (sites := targets.sites_in(fleet, targets.named_sites(site or ()))):
        raise UserError("name the sites with --site, or a fleet's folder")

    def roll_back(job: "UpdateCampaign") -> Sequence["SiteResult"]:
        return job.roll_back(sites, wait, all_the_way=all_the_way)

    _run_campaign(roll_back, sites, key_file, broker, config, as_json)


def _run_campaign(
    send: Callable[["UpdateCampaign"], Sequence["SiteResult"]],
    sites: Collection[str],
    key_file: Path,
    broker: str | None,
    config: Path | None,
    as_json: bool,
) -> None:
    """Connects, sends, and prints each site's outcome as it comes."""
    from heatpilot.trainer.cli.console import show
    from heatpilot.trainer.pipeline.ota.connection import OperatorClient, choose_broker
    from heatpilot.trainer.pipeline.ota.keys import read_key
    from heatpilot.trainer.pipeline.ota.rollout import UpdateCampaign

    width = max(map(len, sites))

    def report(result: "SiteResult") -> None:
        if not as_json:
            line = f"{result.site:{width}}  {result.outcome:11}  {result.actor or '-':12}  "
            show((line + result.reason).rstrip())

    signing_key = read_key(key_file)
    with OperatorClient(choose_broker(config, broker)) as connection:
        results = send(UpdateCampaign(connection, signing_key, report))
    counts = Counter(result.outcome for result in results)
    if as_json:
        show(json.dumps({"format": 1, "counts": counts, "sites": [r._asdict() for r in results]}))
    else:
        show(", ".join(f"{n:,} {outcome}" for outcome, n in counts.most_common()))
    raise Exit(0 if all(result.is_done for result in results) else 1)
