"""The agent's settings, from a TOML file and the environment. docs/agent.md lists them."""

import re
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from heatpilot.edge_agent.presets import expand
from heatpilot.shared.broker import Broker
from heatpilot.shared.configuration import configure, in_home
from heatpilot.shared.feeds import bidding_zone
from heatpilot.shared.guard import Limits
from heatpilot.shared.ids import short_id
from heatpilot.shared.levers import SG_BLOCK, USUAL_RANGES, Lever, LeverKind
from heatpilot.shared.schedule import Schedule
from heatpilot.shared.steps import STEPS_PER_DAY, TimezoneName
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.thermostat import Thermostat
from heatpilot.shared.topics import SITE_PATTERN, OutputKind
from heatpilot.shared.validation import Frozen


def _require_one_topic(topic: str) -> str:
    if not 0 < len(topic) <= 1000 or set(topic) & set("+#\0"):
        raise ValueError("give one whole topic, without + or #")
    return topic


def _require_public_key(key: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9+/]{43}=", key := key.strip()):
        raise ValueError("give the 44 characters that `heatpilot rollout key` printed")
    return key


def _require_a_path(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL character")
    return in_home(path, "a path in the settings")


def _listed(given: object) -> object:
    return [given] if isinstance(given, str | int) else given


Topic = Annotated[str, AfterValidator(_require_one_topic)]
KeyPath = Annotated[tuple[str | int, ...], BeforeValidator(_listed)]
HomePath = Annotated[Path, AfterValidator(_require_a_path)]
TemperatureUnit = Literal["C", "F", "K"]
PowerUnit = Literal["W", "kW"]
OwnerMode = Literal["auto", "shadow", "boost", "away", "off"]


class Sensor(Frozen):
    topic: Topic | None = None
    field: KeyPath = ()
    split: str | None = Field(None, min_length=1)
    unit: TemperatureUnit | PowerUnit = "C"
    unit_field: KeyPath = ()
    full_scale: float = Field(1.0, gt=0)
    time_field: KeyPath = ()
    availability_topic: Topic | None = None
    max_age_minutes: float = Field(150.0, gt=0)
    on: tuple[str, ...] = ("1", "on", "true", "yes")
    off: tuple[str, ...] = ("0", "off", "false", "no")


AnySensor = Annotated[Sensor, BeforeValidator(partial(expand, "sensor"))]


class OtherRoom(Sensor):
    """A further room. Its band is the schedule's, moved by `band_offset_k`."""

    topic: Topic
    band_offset_k: float = Field(0.0, ge=-10, le=5)


class Sensors(Frozen):
    indoor: AnySensor = Sensor()
    rooms: tuple[Annotated[OtherRoom, BeforeValidator(partial(expand, "sensor"))], ...] = Field(
        (), max_length=30
    )
    outdoor: AnySensor = Sensor()
    applied: AnySensor = Sensor()
    cap: AnySensor = Sensor()
    defrost: AnySensor = Sensor()
    hot_water: AnySensor = Sensor()
    setpoint: AnySensor = Sensor()
    ready: AnySensor = Sensor()
    follows_room: AnySensor = Sensor()
    cooling: AnySensor = Sensor()
    flow: AnySensor = Sensor()
    tank: AnySensor = Sensor()
    tank_setpoint: AnySensor = Sensor()
    power: AnySensor = Sensor()
    heat: AnySensor = Sensor()
    pv: AnySensor = Sensor()
    grid: AnySensor = Sensor()


class Feed(Frozen):
    topic: Annotated[tuple[Topic, ...], BeforeValidator(_listed)] = ()
    url: str | None = Field(None, pattern=r"^https?://")
    rows: tuple[KeyPath, ...] = ((),)
    start: str = "start"
    end: str = "end"
    value: str = "value"
    utc_offset_field: KeyPath = ()
    where: dict[str, str] = Field(default_factory=dict)


class PriceFeed(Feed):
    unit: Literal["per_kWh", "cent_per_kWh", "per_MWh", "per_Wh"] = "per_kWh"
    currency: str | None = None
    zone: Annotated[str, AfterValidator(bidding_zone)] | None = None
    all_in: bool = False  # the prices hold fees and VAT already, so that [tariff] adds none
    always_in: str | None = None  # the only currency that the service has

    @model_validator(mode="after")
    def _require_url_for_zone(self) -> Self:
        if self.zone and not self.url:
            raise ValueError('to fetch the prices of a zone, add preset = "energy-charts"')
        return self


class WeatherFeed(Feed):
    value: str = "outdoor_c"
    unit: TemperatureUnit = "C"
    solar: str = "solar_w_m2"
    solar_looks_back: bool = False
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)

    @model_validator(mode="after")
    def _require_whole_place(self) -> Self:
        place = (self.latitude, self.longitude)
        if place != (None, None) and (None in place or not self.url):
            raise ValueError('to fetch weather, give latitude, longitude and preset = "open-meteo"')
        return self


class PvFeed(Feed):
    value: str = "pv_w"
    unit: PowerUnit = "W"


class DeviceLever(Frozen):
    """A lever of a real pump, and how it is reached."""

    kind: LeverKind = "modulation"
    topic: Topic | None = None
    lowest: float = 0.0
    highest: float = 1.0
    step: float = Field(1.0, gt=0)
    neutral: float | None = None
    max_drop: float | None = Field(None, gt=0)
    refresh_s: float | None = Field(None, ge=0.1, le=900)
    writes_per_day: int = Field(24, ge=6, le=10_000)
    whole_numbers: bool = False  # the device cuts decimals off
    retains: bool = False  # the hand-back is retained, for a receiver that may be away
    availability_topic: Topic | None = None

    @cached_property
    def lever(self) -> Lever:
        named = self.model_dump(include=set(Lever.model_fields))
        return Lever(**named | ({"writes_per_day": None} if self.refresh_s else {}))

    @property
    def resets(self) -> bool:
        """Its neutral is no setting, but a word for "take your own control back"."""
        if self.kind == "flow_temperature" and self.neutral is not None:
            return not self.lowest <= self.neutral <= self.highest
        return self.kind in ("sg_ready", "tank_charge")

    @property
    def expires(self) -> bool:
        """It has no neutral, as the device forgets a value that is not repeated."""
        return self.neutral is None

    def can_mean(self, read_back: float) -> bool:
        """Whether the device could hold this as a setting of this kind."""
        if self.kind == "curve_shift":
            return min(self.lowest, -5) <= read_back <= max(self.highest, 5)
        if self.kind == "power_cap":
            return read_back >= 0
        return read_back == self.neutral or self.lowest <= read_back <= self.highest

    def payload(self, value: float) -> str:
        return f"{value:zg}"

    @model_validator(mode="after")
    def _require_values_that_it_takes(self) -> Self:
        if self.highest - self.lowest < self.step:
            raise ValueError("highest must be at least a step above lowest")
        if self.max_drop is not None and self.max_drop < self.step:
            raise ValueError("max_drop must be at least a step")
        values = (self.lowest, self.highest, self.step, self.neutral or 0)
        if self.whole_numbers and any(value % 1 for value in values):
            raise ValueError("this pump takes whole numbers for lowest, highest, step and neutral")
        return self


class Output(DeviceLever):
    """The lever that heats the rooms."""

    kind: OutputKind = "modulation"
    flow_at_full_c: float = Field(50.0, ge=25, le=80)
    curve_room_c: float = Field(20.5, ge=15, le=26)
    sg_payloads: tuple[str, str, str] = ("1", "2", "3")
    heats_water: bool = True
    scale: tuple[float, float] | None = None  # a cap's values for no power and for full power
    lowest_capped: float | None = None  # a grid's cap may take a power cap down to this

    @property
    def lowest_under_cap(self) -> float:
        return self.lowest if self.lowest_capped is None else self.lowest_capped

    def payload(self, value: float) -> str:
        if self.kind == "sg_ready":
            return self.sg_payloads[round(value - SG_BLOCK)]
        return super().payload(value)

    @model_validator(mode="before")
    @classmethod
    def _add_defaults_of_kind(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = USUAL_RANGES.get(str(given.get("kind")), {}) | given
        if given.get("kind") == "power_cap":
            given.setdefault("neutral", given["highest"])
        if given.get("kind") == "flow_temperature":
            # No default suits both: what radiators need would damage a floor.
            if not given.keys() & {"highest", "flow_at_full_c"}:
                raise ValueError("give flow_at_full_c: about 35 for a floor, or 50 for radiators")
            given.setdefault("highest", given.get("flow_at_full_c"))
        return given

    @model_validator(mode="after")
    def _require_a_safe_lever(self) -> Self:
        if self.scale and self.scale[1] <= self.scale[0]:
            raise ValueError("scale is the value for no power, and then the higher one for full")
        if self.kind == "sg_ready" and (self.lowest, self.highest, self.neutral) != (-1, 1, 0):
            raise ValueError("SG-Ready has no range; name its three states in sg_payloads")
        if self.kind == "modulation" and self.model_fields_set - {"kind"}:
            raise ValueError("choose a kind or a preset: plain modulation has no settings")
        if self.kind == "flow_temperature" and self.neutral is None and not self.refresh_s:
            raise ValueError("give neutral: a flow that keeps the house warm without the agent")
        return self


class HotWater(DeviceLever):
    """The lever of the hot water tank: its setpoint, or a one-time charge."""

    kind: Literal["tank_c", "tank_charge"] = "tank_c"
    neutral: float
    hygiene_days: int = Field(8, ge=0, le=365)

    def needs_hygiene(self, steps_since_hot: int | None) -> bool:
        """Whether the tank must stay at the pump's own setpoint or above."""
        is_due = steps_since_hot is None or steps_since_hot > self.hygiene_days * STEPS_PER_DAY
        return self.kind == "tank_c" and self.hygiene_days > 0 and is_due

    @model_validator(mode="before")
    @classmethod
    def _add_defaults_of_kind(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return USUAL_RANGES.get(str(given.get("kind", "tank_c")), {}) | given

    @model_validator(mode="after")
    def _require_a_tanks_range(self) -> Self:
        if self.kind == "tank_charge" and (self.lowest, self.highest, self.neutral) != (0, 1, 0):
            raise ValueError("a one-time charge is 0 or 1, and has no range")
        is_plausible = 30 <= self.lowest <= self.neutral <= 70 and self.highest <= 70
        if self.kind == "tank_c" and not is_plausible:
            raise ValueError(
                "give temperatures from 30 to 70 °C, with neutral, the pump's own setpoint, at or "
                "above lowest"
            )
        return self


_FLEET_STAGGER_S = 60.0


class Settings(Frozen):
    site: str = Field("home", pattern=SITE_PATTERN)
    actor: HomePath | None = None
    timezone: TimezoneName | None = None
    state_dir: HomePath = Field(Path("~/.local/state/heatpilot"), validate_default=True)
    clock: Literal["system", "mqtt"] = "system"
    trust_clock: bool = False
    mode: Literal["auto", "shadow", "away", "off"] = "auto"
    away_c: float = Field(16.0, ge=5, le=25)
    plan: bool = True  # and the ledger
    discovery: bool = True
    discovery_prefix: Topic = "homeassistant"
    heartbeat_file: HomePath | None = None
    operator_key: Annotated[str, AfterValidator(_require_public_key)] | None = None
    stagger_s: float | None = Field(None, ge=0, le=300)
    broker: Broker = Broker()
    sensors: Sensors = Sensors()
    prices: Annotated[PriceFeed, BeforeValidator(partial(expand, "prices"))] = PriceFeed()
    weather: Annotated[WeatherFeed, BeforeValidator(partial(expand, "weather"))] = WeatherFeed()
    pv: PvFeed = PvFeed()
    tariff: Tariff = Tariff()
    output: Output = Output()
    hot_water: HotWater | None = None
    # These three replace what the actor's file says; limits do so one by one.
    limits: Limits = Limits()
    schedule: Schedule | None = None
    thermostat: Thermostat | None = None
    _file: Path | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _add_the_pumps_own_sensors(cls, given: Any) -> Any:
        if not isinstance(given.get("sensors", {}), dict):
            return given
        for table in sorted(given.keys() & {"output", "hot_water"}):
            if isinstance(lever := expand(table, given[table]), dict):
                lever = dict(lever)
                if not isinstance(own_sensors := lever.pop("sensors", {}), dict):
                    raise ValueError(f"{table}.sensors should be a table of settings")
                given = given | {table: lever, "sensors": own_sensors | given.get("sensors", {})}
        return given

    @model_validator(mode="after")
    def _require_the_feeds_currency(self) -> Self:
        ours, theirs = self.prices.currency or self.tariff.currency, self.prices.always_in
        if ours and theirs and ours.upper() != theirs and self.tariff.spot_factor == 1:
            raise ValueError(
                f"these prices are always in {theirs}; for {ours}, put the exchange rate into "
                "spot_factor under [tariff]"
            )
        return self

    @property
    def levers(self) -> dict[str, DeviceLever]:
        """Those of a real device, each by its field in the agent's state."""
        output = None if self.output.kind == "modulation" else self.output
        both = {"device": output, "tank": self.hot_water}
        return {field: lever for field, lever in both.items() if lever}

    @property
    def file(self) -> Path | None:
        """The one that they were read from."""
        return self._file

    def state_path(self, name: str) -> Path:
        """What a harness plays to the agent must not be taken for the real house's history."""
        return self.state_dir / f"{self.site}{'.played' if self.clock == 'mqtt' else ''}.{name}"

    @property
    def lag_s(self) -> float:
        """How long after the quarter-hour this site's steps begin. A home on its own has no lag."""
        by_default_s = _FLEET_STAGGER_S if self.operator_key else 0.0
        stagger_s = by_default_s if self.stagger_s is None else self.stagger_s
        return stagger_s * int(short_id(self.site.encode())[:8], 16) / 2**32


def load_settings(config: Path | None) -> Settings:
    settings = configure(Settings, config)
    settings._file = config
    return settings
