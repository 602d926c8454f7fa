"""The entities that Home Assistant shows for a site."""

import json
from collections.abc import Iterator
from typing import Any

from heatpilot.edge_agent.owner import MODES
from heatpilot.edge_agent.settings import Settings
from heatpilot.edge_agent.state import HIGHEST_TARGET_C, LOWEST_TARGET_C
from heatpilot.shared import topics
from heatpilot.shared.steps import HOUR_S, STEP_S

_Entities = dict[tuple[str, str], dict[str, Any]]  # by platform and name


def announcements(settings: Settings) -> Iterator[tuple[str, str]]:
    """Each entity's discovery topic and payload."""
    site, device_id = settings.site, f"heatpilot_{settings.site}"
    # An agent that is connected but no longer decides turns these unavailable.
    expiring = {"expire_after": STEP_S + 300}
    entities: _Entities = {
        ("select", "mode"): {
            "value_template": "{{ value_json.owner_mode }}",
            "command_topic": topics.topic(site, topics.SET_MODE),
            "options": MODES,
        },
        ("number", "comfort_target"): {
            "value_template": "{{ value_json.target_c }}",
            "command_topic": topics.topic(site, topics.SET_TARGET),
            "min": LOWEST_TARGET_C,
            "max": HIGHEST_TARGET_C,
            "step": 0.5,
            "device_class": "temperature",
            "unit_of_measurement": "°C",
        },
        ("sensor", "modulation"): expiring
        | {
            "value_template": "{{ (100 * value_json.modulation) | round }}",
            "unit_of_measurement": "%",
            "state_class": "measurement",
        },
        ("sensor", "control"): expiring | {"value_template": "{{ value_json.mode }}"},
        ("sensor", "reason"): expiring | {"value_template": "{{ value_json.reason }}"},
        ("binary_sensor", "health"): expiring
        | {
            "value_template": "{{ 'ON' if value_json.problems else 'OFF' }}",
            "device_class": "problem",
            "json_attributes_topic": topics.topic(site, topics.STATUS),
            "json_attributes_template": "{{ {'problems': value_json.problems} | tojson }}",
        },
    }
    entities |= _requests(settings) | _levers(settings, expiring)
    currency = settings.prices.currency or settings.tariff.currency
    entities["sensor", "price"] = expiring | {
        "value_template": "{{ value_json.price }}",
        "unit_of_measurement": f"{currency or ''}/kWh",
        "state_class": "measurement",
        "suggested_display_precision": 3,
    }
    entities |= _plan_and_saving(site, currency) if settings.plan else {}
    for (platform, name), own in entities.items():
        common = {
            "name": name.replace("_", " ").capitalize(),
            "unique_id": f"{device_id}_{name}",
            "state_topic": topics.topic(site, topics.STATUS),
            "availability_topic": topics.topic(site, topics.AVAILABILITY),
            "device": {"identifiers": [device_id], "name": f"heatpilot {site}"},
            "origin": {"name": "heatpilot"},
        }
        topic = f"{settings.discovery_prefix}/{platform}/{device_id}/{name}/config"
        yield topic, json.dumps(common | own)


def _requests(settings: Settings) -> _Entities:
    asked = [topics.SET_AWAY_UNTIL, *([topics.SET_HOT_WATER_BY] if settings.hot_water else [])]
    return {
        ("text", (name := topic.removeprefix("set/"))): {
            "value_template": f"{{{{ value_json.{name} or 'none' }}}}",
            "command_topic": topics.topic(settings.site, topic),
        }
        for topic in asked
    }


def _levers(settings: Settings, expiring: dict[str, Any]) -> _Entities:
    fields = {"device": "output", "tank": "tank_output"}
    units = {"curve_shift": "K", "flow_temperature": "°C", "tank_c": "°C"}
    return {
        ("sensor", "tank_setpoint" if lever.kind == "tank_c" else lever.kind): expiring
        | {"value_template": f"{{{{ value_json.{fields[name]} }}}}", "state_class": "measurement"}
        | ({"unit_of_measurement": units[lever.kind]} if lever.kind in units else {})
        for name, lever in settings.levers.items()
    }


def _plan_and_saving(site: str, currency: str | None) -> _Entities:
    plan, savings = topics.topic(site, topics.PLAN), topics.topic(site, topics.SAVINGS)
    money = {"device_class": "monetary", "unit_of_measurement": currency} if currency else {}
    return {
        ("sensor", "plan"): {
            "name": "Planned room in six hours",
            "state_topic": plan,
            "value_template": "{{ value_json[23].indoor_c if value_json else None }}",
            "device_class": "temperature",
            "unit_of_measurement": "°C",
            "expire_after": HOUR_S + STEP_S,
            "json_attributes_topic": plan,
            "json_attributes_template": "{{ {'rows': value_json} | tojson }}",
        },
        ("sensor", "saving"): money
        | {
            "name": "Modelled saving",
            "state_topic": savings,
            "value_template": "{{ value_json.saving }}",
            "state_class": "total",
            "json_attributes_topic": savings,
        },
    }
