"""CPU time for a frame, over all threads and decoding aside, with a taught model and a gate.

Timing starts once the belt has filled to 8 parts in view. Errors count from the first frame.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.markdown import explain, header, row
from benchmarks.race import PRODUCT, STOCK, Contender, Product, command_line, race, stock_stacks
from edge.cameras.camera import Frame
from edge.parts import PartRecord
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from edge.sim.score import score
from tests.taught_line import at_speed, config_of, lessons, teach_product

CAMERAS = {
    "720p": Scene(belt="woven"),
    "vga": Scene(belt="woven", size=(640, 480), mm_per_px=0.4),
    "5mp-grey": Scene(belt="woven", size=(2448, 2048), mm_per_px=0.12, grey=True),
}
ROWS = [f"{camera}@{px_per_frame}" for camera in CAMERAS for px_per_frame in (5, 24, 60)]
TAUGHT = 30
SETTLE_S = 2


class Floor:
    """Reads each byte of the frame once."""

    def step(self, frame: Frame) -> list[PartRecord]:
        np.bitwise_or.reduce(frame.image.reshape(-1).view(np.uint64))
        return []

    def finish(self) -> list[PartRecord]:
        return []


def main() -> None:
    options = command_line(__doc__, ROWS, parts=200).parse_args()
    names = [PRODUCT, *(STOCK if options.stock else ())]
    titles = [f"{name}: {what}" for name in names for what in ("ms", "missed + phantom + wrong")]
    header(
        "Frame", "Pixels a frame", "Floor, ms", *titles, *(f"Times less than {name}" for name in names[1:])
    )
    for camera_name, still in CAMERAS.items():
        speeds = [int(name.split("@")[1]) for name in options.rows if name.startswith(camera_name)]
        if not speeds:
            continue
        still = replace(still, seed=options.seed)
        clips = lessons(at_speed(still, still.size[0] / 50), TAUGHT)
        with TemporaryDirectory() as folder:
            config = config_of(still, Path(folder))
            teach_product(config, clips)
            stock = stock_stacks(still, clips) if options.stock else dict
            for px_per_frame in speeds:
                # As many frames are timed at each speed.
                full_s = still.size[0] / px_per_frame / still.fps + SETTLE_S
                seconds = full_s + options.parts / still.in_view * still.size[0] / 24 / still.fps
                camera = SimCamera(replace(at_speed(still, px_per_frame), seconds=seconds))
                contenders: dict[str, Contender] = {"floor": Floor(), PRODUCT: Product(config), **stock()}
                results = race(camera, contenders, timed_from_s=full_s)
                cells = []
                for name in names:
                    errors = score(camera, results[name].records)
                    counts = " + ".join(
                        str(len(each)) for each in (errors.missed, errors.phantoms, errors.wrong)
                    )
                    cells += [f"{results[name].frame_ms:.2f}", f"{counts} of {errors.parts}"]
                ratios = [f"{results[name].cpu_s / results[PRODUCT].cpu_s:.1f}" for name in names[1:]]
                frame = "{}×{} ".format(*still.size) + ("grey" if still.grey else "colour")
                row(frame, px_per_frame, f"{results['floor'].frame_ms:.2f}", *cells, *ratios)
                if options.why:
                    explain(score(camera, results[PRODUCT].records))


if __name__ == "__main__":
    main()
