"""Our int8 detector against other YOLO exports, on one core: a 320 px picture in, decoded parts out."""

import argparse
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.markdown import header, row
from models.detectors.finders import YoloFinder
from models.detectors.foreign import open_foreign
from models.detectors.scenes import ComposedScenes
from models.model import read_model
from models.networks.runtime import open_network
from models.samples.store import SampleStore
from models.settings import DeepSettings

SIDE_PX, SCENES, ROUNDS, PARTS = 320, 20, 7, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path, help="holds a `yolo` model and the samples that it learnt")
    parser.add_argument("others", type=Path, nargs="*", help=f"exports for {SIDE_PX} px, .tflite or .onnx")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    bundle, store = (
        read_model(options.data_dir / "model.npz").children["recogniser"],
        SampleStore(options.data_dir / "samples"),
    )
    scenes = ComposedScenes(store.load(), store.belts(), bundle.meta["zoom"], bundle.meta["mm_per_px"])
    draw = partial(scenes.draw, SIDE_PX, SIDE_PX, np.random.default_rng(0), parts=PARTS)
    pictures = [draw().image for _ in range(SCENES)]
    finders = {
        "beltsort, int8": YoloFinder(open_network(bundle, DeepSettings())),
        "beltsort, float ONNX": YoloFinder(open_network(bundle, DeepSettings(provider="cpu"))),
        **{path.name: open_foreign(path, DeepSettings()) for path in options.others},
    }
    times_ms = {name: [] for name in finders}
    for _ in range(ROUNDS):
        for name, finder in finders.items():
            began = time.process_time()
            for picture in pictures:
                finder.find(picture)
            times_ms[name].append(1000 * (time.process_time() - began) / SCENES)
    header("Detector", "ms", "Times ours")
    for name, times in times_ms.items():
        row(
            name, f"{np.median(times):.2f}", f"{np.median(times) / np.median(times_ms['beltsort, int8']):.1f}"
        )


if __name__ == "__main__":
    main()
