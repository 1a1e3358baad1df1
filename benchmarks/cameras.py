"""What capture and recording cost, and how well `calibrate` measures.

python -m benchmarks.cameras [DATA_FOLDER]
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from calibration.gates import Jog
from calibration.roi import find_belt
from calibration.scale import length_px
from calibration.survey import survey
from edge.calibration import Distortion, LensCorrection
from edge.cameras.pixels import to_picture
from edge.cameras.playback import VideoFile
from edge.cameras.recording import Recorder
from edge.cameras.sources import frames
from edge.sim.camera import SimCamera
from edge.sim.scene import Placed, Scene
from edge.vision.geometry import Geometry
from edge.vision.pipeline import Vision
from edge.vision.settings import SegmentationSettings
from models.base.errors import BeltsortError
from models.base.tables import table

FRAMES = 30
TEXTURED_BELTS = ("rubber", "white", "woven", "modular", "green")


def cpu_ms(work: Callable[[], object]) -> float:
    work()
    started = time.process_time()
    for _ in range(FRAMES):
        work()
    return round(1000 * (time.process_time() - started) / FRAMES, 1)


def recording_costs(grey: bool, lossy: bool) -> list[object]:
    taken = list(islice(SimCamera(Scene(grey=grey, loaded=True)), FRAMES + 1))
    with tempfile.TemporaryDirectory() as folder:
        path, source = Path(folder) / "clip.avi", cycle(taken)
        with closing(Recorder(path, taken[0], 30, lossy=lossy)) as recorder:
            write_ms = cpu_ms(lambda: recorder.write(next(source)))
        with closing(VideoFile(path)) as video:
            read_ms = cpu_ms(video.read)
        name = ("grey" if grey else "colour") + (", --lossy" if lossy else "")
        return [name, write_ms, read_ms, round(path.stat().st_size / len(taken) / 1e6, 2)]


def conversion_costs() -> Iterator[list[object]]:
    raw = np.random.default_rng(0).integers(0, 256, 1280 * 720 * 3, np.uint8)
    for name in ("Mono8", "Mono12p", "Mono16", "BayerRG8", "RGB8"):
        yield [name, cpu_ms(lambda name=name: to_picture(raw, name, 1280, 720))]  # type: ignore[misc]
    lens = LensCorrection(Distortion(barrel=-0.05, keystone=(0.05, 0)), (1280, 720))
    yield ["Lens correction, grey", cpu_ms(lambda: lens.straighten(raw[: 1280 * 720].reshape(720, 1280)))]
    yield ["Lens correction, colour", cpu_ms(lambda: lens.straighten(raw.reshape(720, 1280, 3)))]


def scale_and_gate_errors() -> Iterator[list[object]]:
    """A key of known length rides through the picture and stops 1,030 mm after the datum line."""
    stop = ((0.0, 1.0), (3.0, 1.0), (3.5, 0.0))
    for seed, belt in enumerate(TEXTURED_BELTS, 100):
        key = Placed("key", 270, angle_deg=37 * seed)
        scene = Scene(seed, seconds=4, belt=belt, speed_mm_s=400, speeds=stop, script=[key])  # type: ignore[arg-type]
        camera, jog = SimCamera(scene), Jog(Vision(Geometry(), SegmentationSettings()))
        for frame in camera:
            jog.see(frame)
        assert jog.part
        scale = camera.parts[0].length_mm / length_px([jog.part.views])
        try:
            gate_mm = jog.travel_px() * scene.mm_per_px - (camera.travel_mm(4) - key.travel_mm)
        except BeltsortError as error:
            yield [belt, "refused", error.cause]
        else:
            yield [belt, round(100 * (scale / scene.mm_per_px - 1), 2), round(gate_mm, 2)]


def real_belts(folder: Path) -> Iterator[list[object]]:
    for clip in json.loads((folder / "labels.json").read_text()):
        with closing(VideoFile(folder / clip["file"])) as video:
            belt = find_belt(frame.image for frame in frames(video))
        assert belt
        with closing(VideoFile(folder / clip["file"])) as video:
            found = survey(frames(video), Geometry(belt[0]), SegmentationSettings(), live=False)
        yield [clip["file"], list(belt[0]), clip["roi_xywh"], found.snapshot.direction, clip["direction"]]


def main() -> None:
    cv2.setNumThreads(1)
    costs = [recording_costs(grey, lossy) for lossy in (False, True) for grey in (False, True)]
    print(table(["Recording 1280×720", "Write ms", "Read ms", "MB a frame"], costs), end="\n\n")
    print(table(["Converting 1280×720", "ms"], conversion_costs()), end="\n\n")
    print(table(["Simulated belt", "Scale error %", "Gate error mm"], scale_and_gate_errors()), end="\n\n")
    if len(sys.argv) > 1:
        titles = ["Clip", "ROI found", "Model-labelled", "Direction found", "Model-labelled"]
        print(table(titles, real_belts(Path(sys.argv[1]) / "videos")))


if __name__ == "__main__":
    main()
