"""Weather and prices side by side on the quarter-hour grid."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_S


@dataclass(frozen=True)
class Season:
    """An unbroken run of steps. Each value holds over its step."""

    start: datetime  # in UTC
    timezone: str  # of the house, whose schedule follows local time
    outdoor_c: Floats
    solar_w_m2: Floats
    spot_per_kwh: Floats

    def __len__(self) -> int:
        return len(self.outdoor_c)

    def cut(self, first_step: int, steps: int) -> "Season":
        span = slice(first_step, first_step + steps)
        return replace(
            self,
            start=self.start + timedelta(seconds=first_step * STEP_S),
            outdoor_c=self.outdoor_c[span],
            solar_w_m2=self.solar_w_m2[span],
            spot_per_kwh=self.spot_per_kwh[span],
        )


@dataclass(frozen=True)
class Split:
    """The heating season, parted by use. No step to be scored lies in another part.

    Every season here starts at a local midnight. Those for validation and test are one week and
    the 96 slots that its last forecast reaches.
    """

    train: tuple[Season, ...]
    validation: tuple[Season, ...]
    test: tuple[Season, ...]
    weather_source: str | None  # a file's name, or None where generated
    price_source: str | None
    assumptions: tuple[str, ...] = ()  # how the files were read, in sentences for the user

    @property
    def description(self) -> str:
        weather, prices = self.weather_source, self.price_source
        weather = f"weather from {weather}" if weather else "generated weather"
        prices = f"prices from {prices}" if prices else "generated prices"
        return f"{weather} and {prices}"
