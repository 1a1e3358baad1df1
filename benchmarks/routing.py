"""Yield and purity of the router on busy belts, with a vision that errs by up to 0.5 mm."""

import argparse

from benchmarks.markdown import header, row, share
from tests.sorter_rig.belt import Vision
from tests.sorter_rig.ride import Ride
from tests.sorter_rig.yields import BELT_MM, could_be_sorted, feed, layout

SPEED_MM_S = 300
FEEDS = {"single file": None, "3%": 0.03, "10%": 0.1, "30%": 0.3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, default=5000)
    options = parser.parse_args()
    header(
        "Gates",
        "Feed",
        "Good",
        "Sortable",
        "Sorted",
        "With `ramp_mm_s2: 0`",
        "If gates never missed",
        "Wrong",
    )
    for gates in ("one gate", "three gates", "row of jets"):
        for name, cover in FEEDS.items():
            settings, kinds = layout(gates)
            parts = feed(options.parts, cover, kinds, seed=1)
            footprints, labels = [part.footprint for part in parts], [part.label for part in parts]
            sortable, ideal = (
                len(could_be_sorted(footprints, labels, settings.gates, SPEED_MM_S, trusts_gates=trusts))
                for trusts in (False, True)
            )
            takes, sorted_, wrong = {gate.name: gate.takes for gate in settings.gates}, [], 0
            for keys in ({}, {"ramp_mm_s2": 0}):
                ride = Ride(layout(gates, **keys)[0], parts, SPEED_MM_S)
                ride.vision = Vision(parts, ride.period_s, error_mm=0.5)
                fell, touched = ride.go_to_the_end().bins(), ride.bins(by_edge=True)
                sorted_.append(sum(bool(gate) for gate in fell))
                wrong += sum(
                    bool(gate) and part.label not in takes[gate]
                    for part, gate in zip(parts, touched, strict=True)
                )
            if cover:
                area = sum(part.length_mm * part.width_mm for part in parts)
                name = f"{area / BELT_MM / (footprints[-1].travel_mm - footprints[0].travel_mm):.0%} covered"
            good = sum(map(bool, labels))
            row(gates, name, good, sortable, *(share(n, sortable) for n in sorted_), ideal, wrong)


if __name__ == "__main__":
    main()
