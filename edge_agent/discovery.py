"""The entities that Home Assistant shows for a site."""

import json
from collections.abc import Iterator
from typing import Any

from heatpilot.edge_agent.owner import MODES
from heatpilot.edge_agent.settings import Settings
from heatpilot.edge_agent.state import HIGHEST_TARGET_C, LOWEST_TARGET_C
from heatpilot.shared import topics
from heatpilot.shared.steps import STEP_S


def announcements(settings: Settings) -> Iterator[tuple[str, str]]:
    """Each entity's discovery topic and payload."""
    site, device_id = settings.site, f"heatpilot_{settings.site}"
    # An agent that is connected but no longer decides turns these unavailable.
    expiring = {"expire_after": STEP_S + 300}
    entities: dict[tuple[str, str], dict[str, Any]] = {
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
