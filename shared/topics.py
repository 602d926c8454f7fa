"""The default MQTT topics of a site. docs/mqtt.md describes their payloads."""

from typing import Literal, get_args

SITE_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"

INDOOR = "sensor/indoor_c"
OUTDOOR = "sensor/outdoor_c"
APPLIED = "sensor/applied"
CAP = "sensor/cap"
DEFROST = "sensor/defrost"
HOT_WATER = "sensor/hot_water"
SETPOINT = "sensor/setpoint"
READY = "sensor/ready"
FOLLOWS_ROOM = "sensor/follows_room"
COOLING = "sensor/cooling"
TANK_SETPOINT = "sensor/tank_setpoint"
PV = "forecast/pv"
PRICES = "forecast/price"
WEATHER = "forecast/weather"
CLOCK = "clock"
SET_MODE = "set/mode"
SET_TARGET = "set/target_c"
SET_AWAY_UNTIL = "set/away_until"
SET_HOT_WATER_BY = "set/hot_water_by"

MODULATION = "command/modulation"
ACTUATORS = (MODULATION, "command/fan", "command/pump")
PLAN = "plan"
SAVINGS = "savings"
STATUS = "status"
AVAILABILITY = "availability"
# A room whose status has it further under the band than this is cold.
COLD_K = 1.5

ACTOR = "rollout/actor"
ORDER = "rollout/order"
ANSWER = "rollout/answer"

OutputKind = Literal["modulation", "flow_temperature", "curve_shift", "power_cap", "sg_ready"]
OUTPUT_KINDS: tuple[OutputKind, ...] = get_args(OutputKind)


def topic(site: str, name: str) -> str:
    return f"heatpilot/{site}/{name}"


def sensor(name: str) -> str:
    return f"sensor/{name}"


def command(kind: str) -> str:
    return f"command/{kind}"
