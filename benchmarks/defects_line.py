"""The simulated line with scratched, chipped and burred parts, inspected with `template` alone."""

import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from beltsort.config import Config
from beltsort.wiring import build_line
from benchmarks.markdown import header, row, share
from benchmarks.race import at_speed, command_line, config_of, gates_of, lessons, teach_product
from edge.parts import PartRecord
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from edge.sim.score import score

ROWS = {
    "rubber": Scene(),
    "modular": Scene(belt="modular"),
    "woven-grey": Scene(belt="woven", grey=True),
}
PX_PER_FRAME = 40
DEFECTIVE = 0.3


def sort(camera: SimCamera, config: Config) -> tuple[list[PartRecord], float]:
    """The records, and the longest step. The line's clock runs on by the CPU time that it takes."""
    line, parts, free_t, longest_s = build_line(config), [], 0.0, 0.0
    for frame in camera:
        start = time.process_time()
        offset = max(frame.t, free_t) - start
        parts += line.step(frame, lambda offset=offset: offset + time.process_time()).parts
        free_t = offset + time.process_time()
        longest_s = max(longest_s, 0 if frame.t < 2 else free_t - offset - start)
    return [part.record for part in parts + line.finish().parts], longest_s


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
