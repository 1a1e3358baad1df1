"""The simulated line with scratched, chipped and burred parts, inspected with `template` alone."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markdown import header, row, share
from benchmarks.race import command_line
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from edge.sim.score import score
from tests.taught_line import at_speed, config_of, gates_of, lessons, sort, teach_product

ROWS = {
    "rubber": Scene(),
    "modular": Scene(belt="modular"),
    "woven-grey": Scene(belt="woven", grey=True),
}
PX_PER_FRAME = 40
DEFECTIVE = 0.3


def main() -> None:
    parser = command_line(__doc__, list(ROWS), parts=1500)
    parser.add_argument("--taught", type=int, default=100, help="good parts of each kind to learn from")
    options = parser.parse_args()
    header(
        "Belt",
        "Defective caught",
        "As `defect`",
        "Good as `defect`",
        "Good otherwise",
        "Late",
        "Longest step",
    )
    for name in options.rows:
        scene = at_speed(replace(ROWS[name], seed=options.seed, in_view=12), PX_PER_FRAME)
        with TemporaryDirectory() as folder:
            config = config_of(scene, Path(folder), inspection={kind: ["template"] for kind in scene.kinds})
            teach_product(config, lessons(scene, options.taught))
            camera = SimCamera(replace(scene, count=options.parts, defective=DEFECTIVE))
            records, longest_s = sort(camera, config)
        result = score(camera, records, gates_of(scene))
        # A part with no record is neither caught nor passed as good.
        reasons = [(part, record.reason) for part, record in result.matches]
        reasons += [(part, "touching") for part in result.clumped] + [
            (part, "missed") for part in result.missed
        ]
        bad, good = (Counter(why for part, why in reasons if bool(part.defect) == b) for b in (True, False))
        row(
            name,
            share(bad.total() - bad[None] - bad["missed"], bad.total()),
            bad["defect"],
            share(good["defect"], good.total()),
            good.total() - good[None] - good["defect"],
            sum(record.reason == "too_late" for record in records),
            f"{1000 * longest_s:.0f} ms",
        )
        if options.why:
            print(Counter((part.label, part.defect, why) for part, why in reasons).most_common())


if __name__ == "__main__":
    main()
