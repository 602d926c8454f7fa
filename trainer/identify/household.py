"""The part of a house file that no log shows: the owners' clock, tariff and schedule."""

from typing import Self

from heatpilot.shared.schedule import DEFAULT_SCHEDULE, Schedule
from heatpilot.shared.steps import TimezoneName
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import Frozen
from heatpilot.trainer.data.logs.times import known_zone
from heatpilot.trainer.identify.toml_text import comment, table
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import FORMAT

_NO_TARIFF = "No tariff is set, so savings are on bare spot prices, and larger than on your bill."
_NO_SCHEDULE = (
    "No schedule is set, so the room may fall to 18 degC at night, and to 17 degC on weekdays "
    "from 08:00 to 18:00."
)


class Household(Frozen):
    name: str | None = None
    timezone: TimezoneName | None = None
    tariff: Tariff | None = None
    schedule: Schedule | None = None

    @classmethod
    def of(cls, house: House) -> Self:
        return cls(
            name=house.name,
            timezone=house.timezone,
            tariff=None if house.tariff == Tariff() else house.tariff,
            schedule=None if house.schedule == DEFAULT_SCHEDULE else house.schedule,
        )

    def on_clock_of_log(self, zone: str | None) -> Self:
        """A log in UTC says nothing of the owners' clock."""
        if self.timezone or not zone or "/" not in zone or zone.lower().startswith("etc/"):
            return self
        return self.model_copy(update={"timezone": known_zone(zone)})

    @property
    def caveats(self) -> tuple[str, ...]:
        return (_NO_TARIFF,) * (self.tariff is None) + (_NO_SCHEDULE,) * (self.schedule is None)

    def head_toml(self) -> str:
        return table("", {"format": FORMAT, "name": self.name, "timezone": self.timezone})

    def tariff_toml(self) -> str:
        tariff = self.tariff or Tariff(fee_per_kwh=0.15, vat_percent=19)
        text = table("tariff", tariff.model_dump(exclude_defaults=True))
        text = text if self.tariff else comment(_NO_TARIFF + " For example:", *text.splitlines())
        return comment("You pay (spot + fee) x VAT.") + text

    def schedule_toml(self) -> str:
        schedule = self.schedule or Schedule(lower_c=20, upper_c=23)
        text = table("schedule", schedule.model_dump(exclude_defaults=True))
        if self.schedule:
            return text
        return comment(_NO_SCHEDULE + " To keep it warm:", *text.splitlines())
