"""Real parts, cut out of fasteners/test, on simulated belts. Only fasteners/train is taught."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from beltsort.wiring import cut_outs
from benchmarks.markdown import explain, header, row, share
from benchmarks.race import PRODUCT, command_line, compare, stock_stacks
from edge.sim.scene import Scene
from edge.sim.settings import Belt
from models.backends import Backend
from tests.taught_line import at_speed, config_of, lessons, teach_product

ROWS = {"alone": 0.0, "touching": 2 / 3}


def main() -> None:
    parser = command_line(__doc__, list(ROWS), parts=500)
    parser.add_argument("data", type=Path, help="the folder that holds fasteners/")
    parser.add_argument("--backend", choices=get_args(Backend), default="svm", help="what the product trains")
    parser.add_argument(
        "--belts", nargs="+", choices=get_args(Belt), default=["green", "modular"], help="which"
    )
    parser.add_argument("--taught", type=int, default=150, help="cut-outs of each kind that pass to teach")
    options = parser.parse_args()
    train, test = (cut_outs(options.data / "fasteners" / split) for split in ("train", "test"))
    header("Belt", "Parts", "Stack", "Found singly", "Missed", "Phantoms", "Wrong", "Unlabelled")
    for belt in options.belts:
        scene = at_speed(Scene(belt=belt, kinds=sorted(test), cutouts=test, seed=options.seed), 24)
        clips = lessons(replace(scene, cutouts=train), options.taught)
        with TemporaryDirectory() as folder:
            config = config_of(scene, Path(folder), classifier={"backend": options.backend})
            teach_product(config, clips)
            stock = stock_stacks(scene, clips) if options.stock else None
            for name in options.rows:
                scores = compare(
                    replace(scene, touching=ROWS[name], count=options.parts), config, options.stock, stock
                )
                for stack, result in scores.items():
                    counts = len(result.matches), len(result.missed), len(result.phantoms), len(result.wrong)
                    row(
                        belt,
                        name,
                        stack,
                        *(share(count, result.parts) for count in (*counts, result.unlabelled)),
                    )
                if options.why:
                    explain(scores[PRODUCT])


if __name__ == "__main__":
    main()
