"""Home Assistant's MQTT discovery: https://www.home-assistant.io/integrations/mqtt/."""

from collections.abc import Iterable
from typing import Any

_MEASUREMENT = {"state_class": "measurement"}
# The entity of each field of the state that has one. A field that is null renders as `None`, which
# Home Assistant shows as unknown.
ENTITIES: dict[str, tuple[str, dict[str, str]]] = {
    "jammed": (
        "binary_sensor",
        {
            "name": "Jamming",
            "device_class": "problem",
            "payload_on": "True",
            "payload_off": "False",
        },
    ),
    "state": ("sensor", {"name": "State"}),
    "floor_dbfs": (
        "sensor",
        {"name": "Noise floor", "unit_of_measurement": "dBFS", **_MEASUREMENT},
    ),
    "floor_db": ("sensor", {"name": "Noise floor", "unit_of_measurement": "dB", **_MEASUREMENT}),
    "jnr_db": ("sensor", {"name": "Jammer level", "unit_of_measurement": "dB", **_MEASUREMENT}),
    "kind": ("sensor", {"name": "Jammer kind"}),
    "sensors": ("sensor", {"name": "Trusted sensors", **_MEASUREMENT}),
    "distrusted_count": ("sensor", {"name": "Distrusted sensors", **_MEASUREMENT}),
}


def make_discovery_configs(
    prefix: str, node_id: str, field_names: Iterable[str], shared_options: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Return each entity's configuration by topic. `node_id` must match [a-zA-Z0-9_-]+."""
    configs = {}
    for field_name in filter(ENTITIES.__contains__, field_names):
        component, options = ENTITIES[field_name]
        configs[f"{prefix}/{component}/{node_id}/{field_name}/config"] = {
            "unique_id": f"{node_id}_{field_name}",
            "value_template": f"{{{{ value_json.{field_name} }}}}",
            **options,
            **shared_options,
        }
    return configs
