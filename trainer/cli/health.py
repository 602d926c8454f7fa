"""`heatpilot health`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from heatpilot.trainer.cli.broker_options import AsJson, BrokerAddress, BrokerConfig, Sites

_MOST_ROWS = 20


def health(
    fleet_dir: Annotated[
        Path | None,
        Argument(
            metavar="FLEET", help="A fleet's folder, whose sites to expect. Else all on the broker."
        ),
    ] = None,
    site: Sites = None,
    broker: BrokerAddress = None,
    config: BrokerConfig = None,
    every_site: Annotated[bool, Option("--all", help="List every site.")] = False,
    tolerate: Annotated[
        float, Option(min=0, max=100, metavar="PERCENT", help="Of sites that may be unhealthy.")
    ] = 0,
    as_json: AsJson = False,
) -> None:
    """Show which sites need attention.

    Exits 0 if all are healthy, else 1.

    Example: heatpilot health fleet --config operator.toml
    """
    from heatpilot.trainer.cli.console import show
    from heatpilot.trainer.pipeline.ota import targets
    from heatpilot.trainer.pipeline.ota.connection import OperatorClient, choose_broker
    from heatpilot.trainer.pipeline.ota.health import count, summary, survey

    expected = targets.sites_in(fleet_dir, targets.named_sites(site or ()))
    with OperatorClient(choose_broker(config, broker)) as connection:
        fleet = survey(connection, expected)
    counts = count(fleet)
    if as_json:
        show(json.dumps({"format": 1, "counts": counts, "sites": [s._asdict() for s in fleet]}))
    elif fleet:
        show("\n".join(summary(fleet, None if every_site else _MOST_ROWS)))
    else:
        show("No site is on this broker, or its ACL hides them from this login.")
    is_well = fleet and 100 * (len(fleet) - counts["healthy"]) <= tolerate * len(fleet)
    raise Exit(0 if is_well else 1)
