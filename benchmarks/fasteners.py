"""The default classifier on real photos of fasteners: accuracy, few samples, strangers, pairs and speed."""

import argparse
import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from beltsort.config import Config
from beltsort.jobs.teach import teach_from
from beltsort.jobs.train import read_labelled, train_from
from benchmarks.markdown import header, row, share
from benchmarks.race import PRODUCT, compare
from edge.sim.scene import Scene
from edge.sim.score import Score
from models.backends import fit_recogniser, load_recogniser
from models.base.pictures import list_pictures, read_picture
from models.classifiers.taught import varied
from models.evaluation.methods import USUAL_METHODS, settings_for, try_method
from models.evaluation.report import summary_rows
from models.evaluation.scores import LabelledPhotos, score
from models.geometry import measure
from models.model import load_model, train_model
from models.parts import Recogniser, Sample, View
from models.samples.store import SampleStore
from models.settings import ClassifierSettings
from tests.taught_line import at_speed, config_of

ROWS = ("accuracy", "few", "left-out", "belts", "coins", "pairs", "training", "methods")
SETTINGS = ClassifierSettings()
DRAWS, FEW_PARTS = 10, 10


def fit(samples: Sequence[Sample]) -> Recogniser:
    return load_recogniser(fit_recogniser(samples, [], SETTINGS)[0], SETTINGS)


def accuracy(config: Config, test: Sequence[LabelledPhotos]) -> None:
    for strictness in (0.5, 0.25, 0.75):
        recogniser = load_model(config.model_file, ClassifierSettings(strictness=strictness)).recogniser
        result = score("svm", recogniser, test, 0).summary()
        if strictness == SETTINGS.strictness:
            row("Frames right", share(result["images_right"], result["images"]))
            row("Parts right", share(result["parts_right"], result["parts"]))
            row("One view alone, ms", f"{result['ms_per_part']:.3f}")
            threes = [views[:3] for case in test if len(views := case.sample.views) >= 3]
            began = time.process_time()
            for views in threes * 5:
                recogniser.recognise(views)
            row("A view of three, ms", f"{(time.process_time() - began) / len(threes) / 15 * 1000:.3f}")
        counts = (share(result[name], result["parts"]) for name in ("wrong", "unlabelled"))
        row(f"Parts wrong; unlabelled, at strictness {strictness}", "; ".join(counts))


def few(samples: Sequence[Sample], test: Sequence[LabelledPhotos]) -> None:
    random, results = np.random.default_rng(0), []
    for _ in range(DRAWS):
        shuffled = [samples[place] for place in random.permutation(len(samples))]
        kinds = [
            [each for each in shuffled if each.label == label] for label in sorted({s.label for s in samples})
        ]
        results.append(
            score("svm", fit([each for kind in kinds for each in kind[:FEW_PARTS]]), test, 0).summary()
        )
    for name in ("parts_right", "wrong", "unlabelled"):
        counted = share(sum(result[name] for result in results), DRAWS * len(test))
        row(f"From {FEW_PARTS} parts a kind, {DRAWS} draws: {name.replace('_', ' ')}", counted)


def left_out(samples: Sequence[Sample], test: Sequence[LabelledPhotos]) -> None:
    rates = []
    for label in sorted({sample.label for sample in samples}):
        recogniser = fit([sample for sample in samples if sample.label != label])
        result = score("svm", recogniser, [case for case in test if case.label == label], 0).summary()
        row(f"Untaught {label} rejected", share(result["unlabelled"], result["parts"]))
        rates.append(result["unlabelled"] / result["parts"])
    row("Untaught kind rejected, mean", f"{np.mean(rates):.1%}")


def on_belt(config: Config, cutouts: dict[str, list[View]], **conditions: Any) -> Score:
    scene = at_speed(Scene(kinds=sorted(cutouts), cutouts=cutouts, **{"belt": "green", **conditions}), 40)
    return compare(scene, config_of(scene, config.data_dir), 0)[PRODUCT]


def coins(config: Config, folder: Path, samples: Sequence[Sample]) -> None:
    """Each coin is as large as some taught washer, so size does not give it away; in grey, nor does hue."""
    random = np.random.default_rng(0)
    sides = [int(measure(sample.views[0].mask)[0] / 0.88) for sample in samples if sample.label == "washer"]
    views = []
    for path in list_pictures(folder, deep=True):
        side = int(random.choice(sides))
        disc = cv2.circle(np.zeros((side, side), np.uint8), (side // 2,) * 2, int(0.44 * side), 255, -1)
        views.append(View(cv2.resize(read_picture(path), (side, side), interpolation=cv2.INTER_AREA), disc))
    for camera in ("colour", "grey"):
        result = on_belt(config, {"coin": views}, count=200, grey=camera == "grey")
        rejected = sum(record.label is None for _, record in result.matches)
        row(f"Coins rejected, of those found, {camera}", share(rejected, len(result.matches)))


def cutouts_of(test: Sequence[LabelledPhotos]) -> dict[str, list[View]]:
    cutouts: dict[str, list[View]] = {}
    for case in test:
        cutouts.setdefault(case.label, []).extend(case.sample.views)
    return cutouts


def belts(config: Config, test: Sequence[LabelledPhotos]) -> None:
    for belt in ("green", "modular", "rubber"):
        result = on_belt(config, cutouts_of(test), belt=belt, count=500)
        counts = (share(count, result.parts) for count in (len(result.wrong), result.unlabelled))
        row(f"Cut-outs on a {belt} belt: wrong; unlabelled", "; ".join(counts))


def pairs(config: Config, test: Sequence[LabelledPhotos]) -> None:
    result = on_belt(config, cutouts_of(test), count=1000, touching=1.0)
    # A part with no record of its own has gone wherever the part nearest to it went.
    places = np.array(
        [(part.footprint.travel_mm, np.mean(part.footprint.across_mm)) for part, _ in result.matches]
    )
    passed = 0
    for part in result.missed:
        gaps = np.hypot(*(places - (part.footprint.travel_mm, np.mean(part.footprint.across_mm))).T)
        passed += result.matches[gaps.argmin()][1].label is not None
    row("Touching pairs taken for one good part", share(passed, result.parts // 2))


def training(samples: Sequence[Sample]) -> None:
    """More parts are made by varying the real ones. The time includes starting up, and reading them."""
    random = np.random.default_rng(0)
    for count in (1000, 10_000):
        with TemporaryDirectory() as folder:
            store = SampleStore(Path(folder, "samples"))
            for place in np.resize(random.permutation(len(samples)), count // 4):
                views = [varied(view, random) for view in ([*samples[place].views] * 4)[:4]]
                store.add(samples[place].label, views)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                row(f"Training on {count} views", fresh.submit(cost_of_training, store.folder).result())


def cost_of_training(folder: Path) -> str:
    train_model(folder, folder.with_name("model.npz"), SETTINGS)
    peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return f"{time.process_time():.1f} s, {int(peak_kb) / 1024:.0f} MB"


def methods(samples: Sequence[Sample], test: Sequence[LabelledPhotos]) -> None:
    train = [LabelledPhotos(sample.label, sample.part, [], sample.views) for sample in samples]
    names = [*USUAL_METHODS, "paper/knn", "paper/bayes", "paper-hog/svm", "paper-lbp/svm"]
    titles, *rows = summary_rows(
        [try_method(name, settings_for(name, SETTINGS), train, test) for name in names]
    )
    print()
    header(*titles)
    for cells in rows:
        row(*cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds fasteners/ and coins/")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS, help="which to run")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    with TemporaryDirectory() as folder:
        config = Config.model_validate({"data_dir": folder, "belt": {"mm_per_px": Scene().mm_per_px}})
        for kind in sorted((options.data / "fasteners" / "train").iterdir()):
            teach_from(config, kind.name, [str(kind)], count=None, whole=False)
        train_from(config)
        samples = SampleStore(config.samples_dir).load()
        test = read_labelled(config, options.data / "fasteners" / "test", whole=False)
        runs = {
            "accuracy": lambda: accuracy(config, test),
            "few": lambda: few(samples, test),
            "left-out": lambda: left_out(samples, test),
            "belts": lambda: belts(config, test),
            "coins": lambda: coins(config, options.data / "coins" / "test", samples),
            "pairs": lambda: pairs(config, test),
            "training": lambda: training(samples),
            "methods": lambda: methods(samples, test),
        }
        header("Measure", "Result")
        for name in options.rows:
            runs[name]()


if __name__ == "__main__":
    main()
