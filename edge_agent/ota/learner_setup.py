"""Prints the settings for `heatpilot learn`, which runs this as a process of its own.

So the trainer needs no second reader of the agent's settings and presets.
"""

import sys
from pathlib import Path

from heatpilot.edge_agent.settings import Settings, load_settings
from heatpilot.edge_agent.setup import ActorWatch
from heatpilot.edge_agent.store import Store
from heatpilot.models import STARTER_ACTOR, WET_ACTOR
from heatpilot.shared.learning import USER_ERROR, LearnerSetup
from heatpilot.shared.levers import Lever
from heatpilot.shared.validation import UserError

_NOTHING_ADDED = {"spot_factor": 1.0, "fee_per_kwh": 0.0, "vat_percent": 0.0, "periods": ()}


def learner_setup(settings: Settings) -> LearnerSetup:
    watch = ActorWatch(settings)
    watch.look()
    setup, tank = watch.setup, settings.hot_water
    return LearnerSetup(
        site=settings.site,
        log=Store(settings).path("log.jsonl"),
        starter=settings.actor or (WET_ACTOR if settings.levers else STARTER_ACTOR),
        takes_learned_actor=not (settings.actor or settings.operator_key),
        timezone=setup.timezone,
        schedule=setup.info.schedule,
        limits=setup.info.limits,
        tariff=settings.tariff.model_copy(update=_NOTHING_ADDED if settings.prices.all_in else {}),
        output=Lever() if settings.output.kind == "modulation" else settings.output.lever,
        hot_water=tank.lever if tank else None,
        hygiene_days=tank.hygiene_days if tank else 0,
    )


if __name__ == "__main__":
    try:
        config = Path(sys.argv[1]) if sys.argv[1:] else None
        sys.stdout.buffer.write(learner_setup(load_settings(config)).model_dump_json().encode())
    except UserError as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        sys.exit(USER_ERROR)
