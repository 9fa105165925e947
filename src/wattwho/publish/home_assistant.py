"""One meter as retained MQTT messages: its states, and the discovery that makes them Home Assistant entities."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from wattwho.records import Alarm, Run
from wattwho.store.counters import Counters

POWER = {"device_class": "power", "state_class": "measurement", "unit_of_measurement": "W"}
ENERGY = {
    "device_class": "energy",
    "state_class": "total_increasing",
    "unit_of_measurement": "Wh",
    "suggested_display_precision": 0,
}
STAGES = ["none", "constant_current", "constant_voltage", "float", "finished"]

# Topic under the meter -> component, name and settings.
METER_ENTITIES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "power": ("sensor", "Power", POWER),
    "energy": ("sensor", "Energy", ENERGY),
    "exported": ("sensor", "Exported energy", ENERGY),
    "alarm/raised": ("binary_sensor", "E-bike charging suspected", {"device_class": "battery_charging"}),
    "alarm/confirmed": ("binary_sensor", "E-bike charging confirmed", {"device_class": "safety"}),
    "alarm/overdue": ("binary_sensor", "E-bike charge overdue", {"device_class": "problem"}),
    "alarm/stage": ("sensor", "E-bike charge stage", {"device_class": "enum", "options": STAGES}),
    "sensor": ("binary_sensor", "Sensor", {"device_class": "connectivity", "entity_category": "diagnostic"}),
}
APPLIANCE_ENTITIES: dict[str, tuple[str, dict[str, Any]]] = {
    "power": ("sensor", POWER),
    "energy": ("sensor", ENERGY),
    "running": ("binary_sensor", {"device_class": "running"}),
}


@dataclass(frozen=True)
class Reading:
    """A meter at one moment."""

    online: bool
    power_w: float | None
    running: Sequence[Run]
    alarms: Sequence[Alarm]
    counters: Counters


def states(reading: Reading) -> dict[str, str]:
    """By topic under the meter. An empty payload clears a topic."""
    alarms, counters = reading.alarms, reading.counters
    confirmed = [alarm for alarm in alarms if alarm.state == "confirmed"]
    found = {
        "sensor": _switch(reading.online),
        "alarm/raised": _switch(alarms),
        "alarm/confirmed": _switch(confirmed),
        "alarm/overdue": _switch(any(alarm.overdue_s is not None for alarm in alarms)),
        "alarm/stage": (confirmed or alarms)[0].stage if alarms else "none",
    }
    if reading.power_w is not None:
        found["power"] = str(round(reading.power_w))
    energies_wh = {"energy": counters.imported_wh, "exported": counters.exported_wh}
    for appliance in counters.appliances:
        runs = [run for run in reading.running if run.appliance_id == appliance.id]
        found[f"appliance/{appliance.id}/power"] = str(round(sum(run.power_w for run in runs)))
        found[f"appliance/{appliance.id}/running"] = _switch(runs)
        energies_wh[f"appliance/{appliance.id}/energy"] = appliance.energy_wh
    # Home Assistant takes a 0 for a new meter, so a total that is still 0 stays unknown.
    found |= {topic: f"{energy_wh:.2f}" for topic, energy_wh in energies_wh.items() if energy_wh >= 0.01}
    return found | {f"appliance/{id_}/{name}": "" for id_ in counters.retired_ids for name in APPLIANCE_ENTITIES}


class Discovery:
    def __init__(self, prefix: str, node: str, label: str, meter_topic: str, status_topic: str) -> None:
        self._prefix, self._node, self._meter_topic, self._status_topic = prefix, node, meter_topic, status_topic
        self._shared = {
            "device": {"identifiers": [node], "name": label, "manufacturer": "wattwho", "model": "Mains monitor"},
            "origin": {"name": "wattwho", "sw_version": version("wattwho")},
        }

    def configs(self, counters: Counters) -> dict[str, str]:
        """By whole topic. Ids hold an appliance's number and not its name, so a rename keeps the entity's history."""
        found = {
            self._topic(component, topic): self._config(topic, name, settings)
            for topic, (component, name, settings) in METER_ENTITIES.items()
        }
        for quantity, (component, settings) in APPLIANCE_ENTITIES.items():
            for appliance in counters.appliances:
                topic = f"appliance/{appliance.id}/{quantity}"
                found[self._topic(component, topic)] = self._config(topic, f"{appliance.name} {quantity}", settings)
            found |= {self._topic(component, f"appliance/{id_}/{quantity}"): "" for id_ in counters.retired_ids}
        return found

    def _topic(self, component: str, topic: str) -> str:
        return f"{self._prefix}/{component}/{self._node}/{topic.replace('/', '_')}/config"

    def _config(self, topic: str, name: str, settings: dict[str, Any]) -> str:
        availability = [{"topic": self._status_topic}]
        if topic != "sensor":
            sensor = f"{self._meter_topic}/sensor"
            availability.append({"topic": sensor, "payload_available": "ON", "payload_not_available": "OFF"})
        return json.dumps(
            {
                "name": name,
                "unique_id": f"{self._node}_{topic.replace('/', '_')}",
                "state_topic": f"{self._meter_topic}/{topic}",
                "availability": availability,
                "availability_mode": "all",
                **settings,
                **self._shared,
            }
        )


def _switch(on: object) -> str:
    return "ON" if on else "OFF"
