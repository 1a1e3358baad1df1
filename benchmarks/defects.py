"""Inspection of public photos of defects, through the code of `teach`, `train`, `mark` and `inspect`."""

import argparse
import csv
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score
from threadpoolctl import threadpool_limits

from beltsort.config import Config
from beltsort.jobs.inspect import AgainstGoldens, InspectedPhoto, choose_way, list_photos
from beltsort.jobs.photos import Photos
from beltsort.jobs.teach import teach_from
from beltsort.jobs.train import train_from
from benchmarks.markdown import header, row, share
from edge.vision.geometry import Geometry
from models.base.pictures import read_picture, write_picture
from models.defects.inspector import load_inspector
from models.defects.learning import train_inspections
from models.defects.marks import COLUMNS, Mark, holds, read_marks
from models.parts import Defect, Sample

Rows = Iterator[tuple[str, str]]
LEAST_IOU = 0.33
MOST_SHIFT_PX = 6
DRAWS, TAUGHT_SCREWS = 5, 200


def timed[Result](work: Callable[[Path], Result], paths: Sequence[Path]) -> tuple[list[Result], float]:
    """The results, and the mean CPU milliseconds."""
    start = time.process_time()
    results = [work(path) for path in paths]
    return results, 1000 * (time.process_time() - start) / len(paths)


def iou(defect: Defect, mark: Mark) -> float:
    x, y, w, h = mark.box
    across = min(defect.x + defect.w, x + w) - max(defect.x, x)
    down = min(defect.y + defect.h, y + h) - max(defect.y, y)
    common = max(across, 0) * max(down, 0)
    return common / (defect.w * defect.h + w * h - common)


def match(
    found: Sequence[Sequence[Defect]], truth: Sequence[Sequence[Mark]], fit: Callable[[Defect, Mark], float]
) -> list[tuple[Defect, bool]]:
    """Best score first, each find takes the free true box that fits it best. A second find there is false."""
    judged = []
    for defects, marks in zip(found, truth, strict=True):
        free = list(marks)
        for defect in sorted(defects, key=lambda defect: -defect.score):
            best = max(free, key=lambda mark: fit(defect, mark), default=None)
            judged.append((defect, best is not None and fit(defect, best) >= LEAST_IOU))
            if judged[-1][1]:
                free.remove(best)
    return judged


def f_score(judged: Sequence[tuple[Defect, bool]], boxes: int) -> str:
    right = sum(hit for _, hit in judged)
    return (
        f"F {200 * right / (len(judged) + boxes):.1f}: {right} of {boxes} found, {len(judged) - right} false"
    )


def lay_out_boards(data: Path, split: str, folder: Path) -> list[list[Mark]]:
    """Copies DeepPCB into the folders that a user would have, and gives each photo's boxes."""
    boxes: dict[str, list[Mark]] = defaultdict(list)
    for line in csv.DictReader((data / "deeppcb/boxes.csv").read_text().splitlines()):
        if line["split"] == split:
            x, y, right, bottom = (int(line[edge]) for edge in ("x1", "y1", "x2", "y2"))
            boxes[line["id"]].append(Mark(line["class"], (x, y, right - x, bottom - y)))
    for role in ("test", "temp"):
        (folder / role).mkdir(parents=True)
        for board in boxes:
            (folder / role / f"{board}.png").symlink_to(data / "deeppcb" / split / f"{board}_{role}.png")
    lines = [COLUMNS, *((f"{board}.png", mark.kind, *mark.box) for board in boxes for mark in boxes[board])]
    (folder / "test/defects.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return [boxes[path.stem] for path in list_photos(folder / "test")]


def inspect_boards(config: Config, folder: Path) -> tuple[list[list[Defect]], str]:
    way, photos = choose_way(config, folder / "test", folder / "temp", None, ()), list_photos(folder / "test")
    found, ms = timed(lambda path: way.inspect(path).defects, photos)
    return found, f"{ms:.1f} ms a pair, decoding included"


def boards(data: Path, config: Config) -> Rows:
    taught, tested = config.data_dir / "trainval", config.data_dir / "test"
    lay_out_boards(data, "trainval", taught)
    truth = lay_out_boards(data, "test", tested)
    way = choose_way(config, taught / "test", taught / "temp", None, ())
    assert isinstance(way, AgainstGoldens)
    kinds = way.learn_marks(taught / "test")
    found, speed = inspect_boards(config, tested)
    judged = match(found, truth, lambda defect, mark: iou(defect, mark) * (defect.kind == mark.kind))
    precisions = []
    for kind in kinds:
        hits, scores = zip(*((hit, each.score) for each, hit in judged if each.kind == kind), strict=True)
        boxes = sum(mark.kind == kind for marks in truth for mark in marks)
        precisions.append(average_precision_score(hits, scores) * sum(hits) / boxes)
    figures = f"{f_score(judged, sum(map(len, truth)))}; mAP {100 * np.mean(precisions):.1f}; {speed}"
    yield "DeepPCB test, kinds marked on trainval", figures


def golden(data: Path, config: Config) -> Rows:
    truth, random = lay_out_boards(data, "test", config.data_dir), np.random.default_rng(0)
    for path in list_photos(config.data_dir / "temp"):
        picture, shift = read_picture(path), random.uniform(-MOST_SHIFT_PX, MOST_SHIFT_PX, 2)
        write_picture(path, cv2.warpAffine(picture, np.column_stack([np.eye(2), shift]), picture.shape[::-1]))
    found, speed = inspect_boards(config, config.data_dir)
    judged = match(found, truth, lambda each, mark: holds(mark.box, (each.x, each.y, each.w, each.h)))
    yield "DeepPCB test, nothing taught, golden shifted", f"{f_score(judged, sum(map(len, truth)))}; {speed}"


def screws(data: Path, config: Config) -> Rows:
    photos = list_photos(data / "screw_defects")
    folder = Photos(photos, Geometry(), config.segmentation)
    found, find_ms = timed(lambda path: folder.parts_in(path, read_picture(path))[:1], photos)
    views = {path: [each.view for each in sightings] for path, sightings in zip(photos, found, strict=True)}
    good = [path for path in photos if path.parent.name == "good"]
    bad = [path for path in photos if path not in good]
    settings, draws, inspect_ms = Config(inspection={"screw": ["template"]}).inspection, [], 0.0
    for draw in range(DRAWS):
        order = [good[place] for place in np.random.default_rng(draw).permutation(len(good))]
        samples = [Sample("screw", path.name, views[path]) for path in order[:TAUGHT_SCREWS] if views[path]]
        examine = load_inspector(train_inspections(samples, settings), settings).examine
        scores, ms = timed(
            lambda path, examine=examine: examine("screw", views[path]).score if views[path] else 10.0,
            order[TAUGHT_SCREWS:] + bad,
        )
        draws.append(scores)
        inspect_ms += ms / DRAWS
    of_good, of_bad = np.hsplit(np.array(draws), [len(good) - TAUGHT_SCREWS])
    odd = [int(path.stem[-1]) % 2 == 1 for path in bad]
    for name, chosen in (("all 50 bad", of_bad), ("the 25 odd-numbered bad", of_bad[:, odd])):
        is_bad = [False] * of_good.shape[1] + [True] * chosen.shape[1]
        auroc = np.mean([roc_auc_score(is_bad, scores) for scores in np.hstack([of_good, chosen])])
        caught, rejected = (share(int((each > 1).sum()), each.size) for each in (chosen, of_good))
        yield f"MVTec screws, {name}", f"AUROC {auroc:.3f}; caught {caught}; good rejected {rejected}"
    yield (
        "MVTec screws, time",
        f"{inspect_ms:.1f} ms to inspect, after {find_ms:.0f} ms to decode and find it",
    )


def castings(data: Path, config: Config) -> Rows:
    folder = data / "photos" / "castings"
    config = Config(data_dir=config.data_dir, inspection={"good": ["template"]})
    teach_from(config, "good", [str(folder / "train" / "good")], None, False)
    train_from(config)
    photos = list_photos(folder / "test")
    way = choose_way(config, folder / "test", None, None, ())
    scores, ms = timed(lambda path: way.inspect(path).score, photos)
    is_bad, over = np.array([path.parent.name != "good" for path in photos]), np.greater(scores, 1)
    caught, rejected = (share(int(over[each].sum()), int(each.sum())) for each in (is_bad, ~is_bad))
    yield (
        "Castings",
        f"AUROC {roc_auc_score(is_bad, scores):.3f}; caught {caught}; good rejected {rejected}; {ms:.0f} ms",
    )


def kolektor(data: Path, config: Config) -> Rows:
    folder = data / "kolektor"
    lines = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
    good = [line["file"] for line in lines if (line["split"], line["defective"]) == ("train", "0")]
    tested = {folder / line["file"]: line["defective"] == "1" for line in lines if line["split"] == "val"}
    teach_from(config, "surface", [str(folder / name) for name in good], None, True)
    for shade in ("any", "dark"):
        inspection = {"surface": {"checks": ["scratch"], "scratch_shade": shade}}
        config = Config(data_dir=config.data_dir, inspection=inspection)
        train_from(config)
        findings, ms = timed(choose_way(config, folder / "val", None, None, ()).inspect, list(tested))
        is_bad, scores = np.array(list(tested.values())), np.array([each.score for each in findings])
        caught, false = (
            share(int((scores[among] > 1).sum()), int(among.sum())) for among in (is_bad, ~is_bad)
        )
        figures = f"AP {average_precision_score(is_bad, scores):.3f}; caught {caught}; good rejected {false}"
        yield f"KolektorSDD val, `scratch_shade: {shade}`", f"{figures}; {ms:.0f} ms a photo"


def flagged(finding: InspectedPhoto) -> np.ndarray:
    pixels = np.zeros(finding.photo.shape[:2], bool)
    for look in (each.result for each in finding.examinations if each.result):
        for spot in look.blemishes(1.0):
            x, y, w, h = np.add(spot.box, (*look.view.origin, 0, 0))
            pixels[y : y + h, x : x + w] |= spot.pixels > 0
    return pixels


def scratches(data: Path, config: Config) -> Rows:
    folder = data / "scratches"
    marks, photos = read_marks(folder, list_photos(folder)), list_photos(folder)[150:]
    findings, ms = timed(choose_way(config, folder, None, None, ["scratch"]).inspect, photos)
    hits, inside, total = [], 0, 0
    for path, pixels in zip(photos, map(flagged, findings), strict=True):
        boxed = np.zeros_like(pixels)
        for mark in marks[path]:
            x, y, w, h = map(int, mark.box)
            boxed[y : y + h, x : x + w] = True
            hits += [pixels[y : y + h, x : x + w].any()] * (mark.kind == "scratches")
        inside, total = inside + int((pixels & boxed).sum()), total + int(pixels.sum())
    figures = f"boxes hit {share(sum(hits), len(hits))}; flagged pixels in a box {share(inside, total)}"
    yield "NEU-DET scratches 151 to 300, nothing taught", f"{figures}; {ms:.0f} ms a photo"


def main() -> None:
    sets = {each.__name__: each for each in (boards, golden, screws, castings, kolektor, scratches)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--rows", nargs="+", choices=list(sets), default=list(sets), help="which to run")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    cv2.setNumThreads(1)
    threadpool_limits(1)
    header("Data", "Result")
    for name in options.rows:
        with TemporaryDirectory() as folder:
            for cells in sets[name](options.data.resolve(), Config(data_dir=Path(folder))):
                row(*cells)


if __name__ == "__main__":
    main()
