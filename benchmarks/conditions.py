"""Vision under each named condition of the simulator, on a colour and a grey camera."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markdown import aim, explain, found, header, row
from benchmarks.race import PRODUCT, STOCK, command_line, compare
from edge.sim.conditions import CONDITIONS, under
from edge.sim.scene import Scene
from edge.sim.score import Score
from tests.taught_line import at_speed, config_of, lessons, teach_product

SPARSE_SHARE = 0.1
"""A part every 3 s takes thirty times the frames."""


def lengths_right(result: Score, mm_per_px: float) -> str:
    sizes = [(part.length_mm, record.length_mm or 0) for part, record in result.matches if not part.flaw]
    return f"{sum(abs(seen - true) <= max(0.01 * true, mm_per_px) for true, seen in sizes)}/{len(sizes)}"


def main() -> None:
    parser = command_line(__doc__, list(CONDITIONS), parts=1000)
    parser.add_argument(
        "--cameras", nargs="+", choices=["colour", "grey"], default=["colour", "grey"], help="which"
    )
    parser.add_argument(
        "--teach", action="store_true", help="teach on the same belt in plain light, and classify"
    )
    parser.set_defaults(stock=0.1)
    options = parser.parse_args()
    titles = ["Missed + phantom", "Aim p99, mm", "Lengths within 1% or 1 px", "Flaw misjudged"]
    titles += ["Wrong", "Unlabelled"] if options.teach else []
    titles += [f"{name}: {what}" for name in STOCK if options.stock for what in ("missed + phantom", "aim")]
    header("Condition", "Camera", *titles)
    for condition in options.rows:
        for camera in options.cameras:
            plain = at_speed(Scene(in_view=20, grey=camera == "grey", seed=options.seed), 24)
            scene = under(plain, condition)
            scene = replace(scene, count=round(options.parts * (SPARSE_SHARE if scene.single_file_mm else 1)))
            with TemporaryDirectory() as folder:
                config = config_of(scene, Path(folder))
                if options.teach:
                    teach_product(config, lessons(replace(plain, belt=scene.belt, kinds=scene.kinds), 30))
                scores = compare(scene, config, options.stock)
            ours = scores.pop(PRODUCT)
            cells = [found(ours), aim(ours), lengths_right(ours, scene.mm_per_px), len(ours.misjudged)]
            cells += [len(ours.wrong), ours.unlabelled] if options.teach else []
            row(
                condition,
                camera,
                *cells,
                *(cell(stock) for stock in scores.values() for cell in (found, aim)),
            )
            if options.why:
                explain(ours)


if __name__ == "__main__":
    main()
