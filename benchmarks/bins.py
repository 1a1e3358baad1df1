"""The campaign through the real vision, classifier, router and link: is anything in a wrong good bin?"""

import argparse
import itertools
import logging
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from benchmarks.markdown import header, row, share
from tests.sorter_rig.whole_line import LINKS, THING_TROUBLES, TIME_TROUBLES, run, sorter_of, story_of, taught

BELTS = ("rubber", "green", "modular", "white", "woven")
LAYOUTS = ("one gate", "three gates", "jets")
ROWS = 120


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--things", type=int, default=100_000)
    parser.add_argument("--troubles", nargs="*", default=[*THING_TROUBLES, *TIME_TROUBLES])
    parser.add_argument("--belts", nargs="+", default=BELTS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable()
    threadpool_limits(1)
    totals = {layout: Counter() for layout in LAYOUTS}
    with TemporaryDirectory() as folder:
        configs = {belt: taught(belt, Path(folder, belt)) for belt in options.belts}
        turns = itertools.cycle(itertools.product(LINKS, options.belts, LAYOUTS))
        for seed, (link, belt, layout) in enumerate(turns, options.seed):
            if sum(total["things"] for total in totals.values()) >= options.things:
                break
            story = story_of(seed, belt, layout, ROWS, options.troubles)
            bins = run(story, configs[belt], sorter_of(link, layout))
            counts = {"things": bins.things, "sortable": bins.sortable, "right": bins.right}
            totals[layout].update(counts, wrong=len(bins.wrong), troubles=story.troubles.total())
            print(seed, link, belt, layout, bins, file=sys.stderr)
    header("Gates", "Things", "Troubles", "In a wrong good bin", "Sorted, of the sortable")
    for layout, total in totals.items():
        row(
            layout,
            total["things"],
            total["troubles"],
            total["wrong"],
            share(total["right"], total["sortable"]),
        )


if __name__ == "__main__":
    main()
