"""The line's status in Prometheus's form."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

STATES = ("starting", "learning", "sorting", "counting", "fault")
COUNTERS = {
    "frames": "Frames that the line has looked at.",
    "frames_dropped": "Frames that were lost before the line saw them.",
}
GAUGES = {  # the status's key: the metric, the factor to its unit, its help
    "uptime_s": ("uptime_seconds", 1, "Time since the line started."),
    "loop_age_s": ("loop_age_seconds", 1, "Time since the loop last turned."),
    "frame_ms": ("frame_seconds", 0.001, "The loop's mean time for a frame, of late."),
    "speed_mm_s": ("belt_speed_meters_per_second", 0.001, "The belt's speed."),
    "margin_ms": ("gate_margin_seconds", 0.001, "The least time between a decision and its gate, of late."),
}


@dataclass
class Metrics:
    status: dict[str, Any]
    mqtt_backlog: int | None

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        status = self.status
        keys = ["label", "reason", "gate"]
        parts = CounterMetricFamily("beltsort_parts", "Parts, by what became of them.", labels=keys)
        for count in status["counts"] or [{"parts": 0}]:
            parts.add_metric([count.get(key) or "" for key in keys], count["parts"])
        yield parts

        states = GaugeMetricFamily("beltsort_state", "1 for the state that the line is in.", labels=["state"])
        for state in STATES:
            states.add_metric([state], state == status["state"])
        yield states

        faults = GaugeMetricFamily("beltsort_fault", "1 for each active fault.", labels=["fault", "level"])
        for fault in status["faults"]:
            faults.add_metric([fault["name"], "warning" if fault["warning"] else "fault"], 1)
        yield faults

        keys = ["version", "recipe", "model"]
        info = GaugeMetricFamily("beltsort_info", "What the line runs.", labels=keys)
        info.add_metric([status[key] or "" for key in keys], 1)
        yield info

        for key, text in COUNTERS.items():
            yield CounterMetricFamily(f"beltsort_{key}", text, status[key])
        for key, (name, factor, text) in GAUGES.items():
            if status[key] is not None:
                yield GaugeMetricFamily(f"beltsort_{name}", text, status[key] * factor)
        if self.mqtt_backlog is not None:
            text = "Records that the broker has not acknowledged."
            yield GaugeMetricFamily("beltsort_mqtt_backlog_records", text, self.mqtt_backlog)
