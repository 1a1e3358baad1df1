"""Missed and phantom parts, and aim, from 2 to 120 pixels a frame and with up to 25 parts in view."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markdown import aim, explain, found, header, row
from benchmarks.race import PRODUCT, STOCK, command_line, compare
from edge.sim.scene import Scene
from edge.sim.score import Score
from tests.taught_line import at_speed, config_of

ROWS = {
    "2": (0.04, Scene(in_view=25)),
    "5": (0.06, Scene(in_view=25, belt="woven", direction="left")),
    "12": (0.10, Scene(in_view=25, belt="modular")),
    "24": (0.10, Scene(in_view=8)),
    "24-full": (0.20, Scene(in_view=25, belt="white", direction="left")),
    "60": (0.10, Scene(in_view=8, belt="green", direction="down")),
    "60-full": (0.15, Scene(in_view=25, belt="woven", direction="up")),
    "120": (0.10, Scene(in_view=8, belt="modular", direction="left")),
    "120-full": (0.15, Scene(in_view=25)),
}
"""By pixels a frame: the row's share of the parts, and its scene."""


def main() -> None:
    options = command_line(__doc__, list(ROWS), parts=10_000).parse_args()
    names = [PRODUCT, *(STOCK if options.stock else ())]
    titles = [f"{name}: {what}" for name in names for what in ("missed + phantom", "aim p99, mm")]
    header("Pixels a frame", "In view", "Belt", *titles)
    results = []
    for name in options.rows:
        share, scene = ROWS[name]
        px_per_frame = int(name.removesuffix("-full"))
        scene = replace(at_speed(scene, px_per_frame), count=round(share * options.parts), seed=options.seed)
        with TemporaryDirectory() as folder:
            scores = compare(scene, config_of(scene, Path(folder)), options.stock)
        cells = [cell(result) for result in scores.values() for cell in (found, aim)]
        row(px_per_frame, scene.in_view, f"{scene.belt}, running {scene.direction}", *cells)
        results.append(scores)
        if options.why:
            explain(scores[PRODUCT])
    totals = [Score.joined([scores[name] for scores in results if name in scores]) for name in names]
    row("All", "", "", *(cell(total) for total in totals for cell in (found, aim)))


if __name__ == "__main__":
    main()
