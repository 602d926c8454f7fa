"""What a fleet run is asked to do, apart from its homes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.torch import save

from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.settings import FINE_TUNING, TrainingSettings
from heatpilot.trainer.data.series.price_file import file_and_zone
from heatpilot.trainer.pipeline.fleet.entry import digest_of
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.tasks.transfer import Source

FLEET_TUNING: dict[str, Any] = FINE_TUNING | {
    "updates": 80,
    "validations": 4,
    "episodes": 32,
    # A short training places the room less exactly, and this keeps it further inside the band.
    "comfort_softness": 0.3,
}

# More homes gain nothing on a processor, whose cache they outgrow. A GPU needs many to be busy.
_HOMES_ON_CPU, _HOMES_ON_GPU = 16, 128


@dataclass(frozen=True)
class FleetJob:
    settings: TrainingSettings
    sources: tuple[Source, ...]  # each home starts from the one that validates best on it
    wet_settings: TrainingSettings  # these two are for the homes with an [output]
    wet_source: Source
    weather: Path | None = None
    prices: Path | None = None
    like: House | None = None  # gives logs and rows their pump, tariff, schedule and clock
    batch: int | None = None  # homes that train at once

    def __post_init__(self) -> None:
        if self.settings.is_model_free or self.settings.generated_homes:
            raise UserError(
                "`config=`: a fleet trains in the default mode, and on its own homes; remove mode "
                "and generated_homes"
            )

    @property
    def is_on_gpu(self) -> bool:
        return self.settings.device != "cpu"

    @property
    def homes_at_once(self) -> int:
        return self.batch or (_HOMES_ON_GPU if self.is_on_gpu else _HOMES_ON_CPU)

    def fingerprint(self) -> str:
        """A hash of the inputs. It leaves out where and in what batches the fleet runs."""
        prices, zone = file_and_zone(self.prices) if self.prices else (None, None)
        parts = (
            self.settings.model_dump_json(exclude={"device", "compile"}, exclude_defaults=True),
            self.like.model_dump_json() if self.like else "",
            digest_of(self.weather) if self.weather else "",
            f"{digest_of(prices)} {zone}" if prices else "",
        )
        weights = (save(source.actor.state_dict()) for source in self.sources)
        return hashlib.sha256(b"".join(["\n".join(parts).encode(), *weights])).hexdigest()
