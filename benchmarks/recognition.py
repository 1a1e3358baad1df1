"""Other people's parts: `teach`, `train` and `evaluate` on public photos, with default settings."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from threadpoolctl import threadpool_limits

from beltsort.config import Config
from beltsort.jobs.teach import teach_from
from beltsort.jobs.train import read_labelled, train_from
from benchmarks.markdown import header, row, share
from models.evaluation.scores import score
from models.model import load_model

SETS = ("coffee_defects", "lego_chamber", "lego_shapes", "pills")
ROIS = {"lego_chamber": [0, 70, 640, 400]}


def measure(photos: Path, backends: list[str], folder: Path) -> None:
    def config_for(backend: str) -> Config:
        sections = {"camera": {"roi": ROIS.get(photos.name)}, "classifier": {"backend": backend}}
        return Config.model_validate({"data_dir": folder, **sections})

    for kind in sorted((photos / "train").iterdir()):
        teach_from(config_for("svm"), kind.name, [str(kind)], count=None, whole=False)
    test = None
    for config in map(config_for, backends):
        began = time.process_time()
        report = train_from(config)
        train_s = time.process_time() - began
        model = load_model(config.model_file, config.classifier)
        test = test or read_labelled(config, photos / "test", model.surfaces)
        result = score(model.backend, model.recogniser, test, 0).summary()
        [forecast] = (each for each in report.forecasts if each.strictness == report.strictness)
        row(
            f"`{photos.name}`",
            f"`{model.backend}`",
            share(result["images_right"], result["images"]),
            f"{result['wrong']}; {result['unlabelled']}",
            f"{forecast.wrong}; {forecast.unlabelled}, of {forecast.parts}",
            f"{result['ms_per_part']:.2f}",
            f"{train_s:.0f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds photos/")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--backends", nargs="+", default=["svm", "pretrained"])
    options = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    header("Set", "Back end", "Top-1", "Wrong; unlabelled", "As `train` foretold", "ms a part", "Training, s")
    for name in options.sets:
        with TemporaryDirectory() as folder:
            measure(options.data / "photos" / name, options.backends, Path(folder))


if __name__ == "__main__":
    main()
