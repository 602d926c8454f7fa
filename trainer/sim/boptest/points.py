"""What a BOPTEST test case calls the things that heatpilot reads and writes."""

from typing import Literal, Self

from pydantic import Field, model_validator

from heatpilot.shared.actuators import ALL_ACTUATORS
from heatpilot.shared.validation import Frozen
from heatpilot.trainer.sim.boptest.facts import PRICE_POINTS, PeriodName, TariffName

_PERIODS: dict[PeriodName, str] = {"peak": "peak_heat_day", "typical": "typical_heat_day"}


class Points(Frozen):
    """The defaults are the preset. Temperatures are in K, and powers in W."""

    format: Literal[1] = 1
    case: str = Field("bestest_hydronic_heat_pump", pattern=r"^\w[\w-]*(/\w[\w-]*)?$")
    # Inputs from 0 to 1, without their _u: the compressor's, then those of fan and pump.
    actuators: tuple[str, ...] = ("oveHeaPumY", "oveFan", "ovePum")
    zone: str = "reaTZon_y"
    powers: tuple[str, ...] = Field(("reaPHeaPum_y", "reaPFan_y", "reaPPumEmi_y"), min_length=1)
    outdoor: str = "TDryBul"
    solar: str = "HGloHor"
    lower: str = "LowerSetp[1]"
    upper: str = "UpperSetp[1]"
    prices: dict[TariffName, str] = PRICE_POINTS
    periods: dict[PeriodName, str] = _PERIODS

    @model_validator(mode="after")
    def _require_whole(self) -> Self:
        if len(self.actuators) not in (1, ALL_ACTUATORS):
            raise ValueError("actuators names the compressor alone, or that, the fan and the pump")
        if len(set(self.measured)) < len(self.measured):
            raise ValueError("a point is named twice")
        if len(self.prices) < len(PRICE_POINTS) or len(self.periods) < 2:
            raise ValueError("prices names all three tariffs, and periods both peak and typical")
        return self

    @property
    def inputs(self) -> list[str]:
        return [f"{name}_u" for name in self.actuators]

    @property
    def measured(self) -> list[str]:
        return [self.zone, *self.inputs, *self.powers]

    def forecast(self, tariff: TariffName) -> list[str]:
        return [self.outdoor, self.solar, self.prices[tariff], self.lower, self.upper]


PRESET = Points()
