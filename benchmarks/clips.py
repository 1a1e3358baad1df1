"""Counts on real conveyor clips, as a user gets them: `replay`, with and without `calibrate parts` first."""

import argparse
import contextlib
import io
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import yaml

from beltsort.config import load_config
from beltsort.jobs.commission.parts import calibrate_parts
from beltsort.jobs.commission.session import open_session
from beltsort.jobs.replay import replay
from beltsort.wiring import open_source
from benchmarks.markdown import header, row
from benchmarks.race import STOCK, race
from edge.cameras.camera import Frame
from edge.cameras.recording import Recorder
from edge.cameras.settings import CameraSettings
from edge.cameras.sources import frames, open_camera
from edge.vision.geometry import Box, Geometry
from models.base.errors import BeltsortError
from models.base.pictures import Picture, as_grey

CHANGES = "none", "mirrored", "turned", "smaller", "grey", "backwards"
"""Played backwards, a clip has another first frame, and the same count."""


@dataclass(frozen=True)
class Clip:
    path: Path
    roi: Box
    line: Box
    """The datum line, as a box with no width or no height."""
    frame: int
    boxes: list[Box]


def changed(clip: Clip, change: str, folder: Path) -> Clip:
    if change == "none":
        return clip
    with contextlib.closing(open_camera(CameraSettings(), clip.path)) as camera:
        footage = list(frames(camera))
    height, width = footage[0].image.shape[:2]
    ways: dict[str, tuple[Callable[[Picture], Picture], Callable[..., Box]]] = {
        "mirrored": (lambda p: cv2.flip(p, 1), lambda x, y, w, h: (width - x - w, y, w, h)),
        "turned": (
            lambda p: cv2.rotate(p, cv2.ROTATE_90_CLOCKWISE),
            lambda x, y, w, h: (height - y - h, x, h, w),
        ),
        "smaller": (
            lambda p: cv2.resize(p, None, None, 0.7, 0.7, cv2.INTER_AREA),
            lambda *box: tuple(int(0.7 * each) for each in box),
        ),
        "grey": (as_grey, lambda *box: box),
        "backwards": (lambda p: p, lambda *box: box),
    }
    (picture_of, box_of), number = ways[change], clip.frame
    if change == "backwards":
        footage = [Frame(frame.image, footage[-1].t - frame.t) for frame in reversed(footage)]
        number = len(footage) - 1 - number
    made: Iterator[Frame] = (replace(frame, image=picture_of(frame.image)) for frame in footage)
    first, path = next(made), folder / "clip.avi"
    with contextlib.closing(
        Recorder(path, first, (len(footage) - 1) / (footage[-1].t - footage[0].t), lossy=True)
    ) as recorder:
        recorder.write(first)
        for frame in made:
            recorder.write(frame)
    return Clip(path, box_of(*clip.roi), box_of(*clip.line), number, [box_of(*box) for box in clip.boxes])


def counts(clip: Clip, label: dict, folder: Path, ways: list[str]) -> Iterator[str]:
    config_file, datum_px = folder / "config.yaml", clip.line[0] if clip.line[2] == 0 else clip.line[1]
    config_file.write_text(
        yaml.safe_dump({"camera": {"roi": list(clip.roi)}, "belt": {"datum_px": datum_px}})
    )
    config = load_config(config_file)
    for way in ways:
        if way == "stock":
            from benchmarks.stock import SETTINGS, StockStack

            geometry = Geometry(config.camera.roi, label["direction"], datum_px=datum_px)
            with contextlib.closing(open_source(config, clip.path)) as source:
                results = race(frames(source), {name: StockStack(SETTINGS[name], geometry) for name in STOCK})
            yield ", ".join(
                str(sum(0 <= r.t <= each.last_t for r in each.records)) for each in results.values()
            )
            continue
        if way == "boxes" and not clip.boxes:
            yield "-"
            continue
        try:
            if way == "boxes":
                with (
                    contextlib.redirect_stdout(io.StringIO()),
                    open_session(config_file, str(clip.path), None) as session,
                ):
                    calibrate_parts(session, clip.boxes, clip.frame)
            replayed = replay(config, str(clip.path))
        except BeltsortError as error:
            yield error.cause
            continue
        right = abs(len(replayed.counted) - label["count"]) <= label.get("tolerance", 0)
        yield f"{len(replayed.counted)}" + " wrong" * (not right) + " doubted" * bool(replayed.doubts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds videos/ and wild_videos/")
    parser.add_argument(
        "--rows", nargs="+", metavar="NAME", help="which clips to run, by the start of their names"
    )
    parser.add_argument(
        "--changes", nargs="+", choices=CHANGES, default=["none"], help="what is done to each clip"
    )
    parser.add_argument(
        "--ways",
        nargs="+",
        choices=["alone", "boxes", "stock"],
        default=["alone", "boxes"],
        help="how it is counted",
    )
    options = parser.parse_args()
    ways = sorted(options.ways)  # boxes, once stored, would also hold for a run alone
    header("Clip", "Change", "Parts (model-labelled)", *ways)
    for folder in (options.data / "wild_videos", options.data / "videos"):
        for label in json.loads((folder / "labels.json").read_text()):
            if options.rows and not label["file"].startswith(tuple(options.rows)):
                continue
            label.setdefault("tolerance", int("+-1" in label.get("confidence", "")))
            line, examples = label["line"], label.get("examples", {"frame": 0, "boxes_xywh": []})
            across = (line["x"], 0, 0, 10) if "x" in line else (0, line["y"], 10, 0)
            boxes = [tuple(box) for box in examples["boxes_xywh"]]
            clip = Clip(folder / label["file"], tuple(label["roi_xywh"]), across, examples["frame"], boxes)
            for change in options.changes:
                with TemporaryDirectory() as scratch:
                    results = counts(changed(clip, change, Path(scratch)), label, Path(scratch), ways)
                    row(label["file"], change, f"{label['count']} ± {label['tolerance']}", *results)


if __name__ == "__main__":
    main()
