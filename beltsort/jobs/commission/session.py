"""One run of `calibrate`, and its rules: no result is hidden by the config, and no gate moves unannounced."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from beltsort.config import Config, load_config
from beltsort.config_file import line_of
from beltsort.jobs.commission.footage import Footage
from beltsort.wiring import load_geometry
from calibration.drawings import captioned
from calibration.findings import Finding, as_text
from calibration.survey import Survey, survey
from edge.calibration import Calibration, load_calibration, save_calibration
from edge.vision.geometry import MIN_ROI_PX, Box, Geometry
from models.base.errors import BeltsortError
from models.base.pictures import Picture, write_picture

LIVE_S, CLIP_S = 10.0, 60.0


@dataclass
class Session:
    config: Config
    footage: Footage
    calibration: Calibration
    """The steps change it. It is stored only once all of them have succeeded."""
    seconds: float
    pictures: dict[str, Picture] = field(default_factory=dict)

    @property
    def geometry(self) -> Geometry:
        return load_geometry(self.config, self.calibration)

    def survey(self, geometry: Geometry | None = None) -> Survey:
        frames = self.footage.play(self.seconds, encoder=False)
        return survey(frames, geometry or self.geometry, self.config.segmentation, live=self.footage.live)

    def tell(self, findings: Iterable[Finding]) -> None:
        if text := as_text(findings):
            print(text, flush=True)

    def draw(self, step: str, picture: Picture, *caption: str) -> None:
        self.pictures[step] = captioned(picture, caption)


@contextmanager
def open_session(
    config_file: Path | None,
    source: str | None,
    seconds: float | None,
    *,
    locked: bool = True,
    anew: bool = False,
) -> Iterator[Session]:
    """Only a step that starts `anew` takes a picture of another size, since that drops what was measured."""
    config = load_config(config_file)
    with Footage(config, source, locked=locked) as footage:
        calibration, findings = calibration_for(config, footage.frame_size(), anew=anew)
        session = Session(config, footage, calibration, seconds or (LIVE_S if footage.endless else CLIP_S))
        session.tell(findings)
        yield session
    changed = store(config, session.calibration)
    if outdated := session.calibration.outdated_gates(session.geometry.direction):
        reading = f"{', '.join(outdated)}: measured in an earlier picture, so `run` will not start"
        session.tell([Finding("gates", reading, "fail", "Measure again: beltsort calibrate gate")])
    if changed:
        print(f"\nStored as calibration {session.calibration.name}. To go back: beltsort calibrate undo")
    else:
        print(f"\nNothing changed: the calibration is still {session.calibration.name}.")
    for step, picture in session.pictures.items():
        write_picture(path := config.calibration_dir / f"{step}.jpg", picture)
        print(f"Look at {path}")


def where(config: Config, *keys: str | int) -> str:
    place = f" ({config.file}, line {line_of(config.file, keys)})" if config.file else ""
    return ".".join(map(str, keys)) + place


def refuse_if_hidden(config: Config, section: str, key: str, found: Any) -> None:
    given = getattr(getattr(config, section), key)
    if given in (None, "auto", found) or (
        isinstance(found, float) and math.isclose(given, found, rel_tol=0.002)
    ):
        return
    given, found = (list(value) if isinstance(value, tuple) else value for value in (given, found))
    raise BeltsortError(
        f"{where(config, section, key)} is {given}, and would hide the result, {found}. Nothing was stored.",
        "Comment that line out and run this again, or write the result there.",
    )


def calibration_for(
    config: Config, frame_size: tuple[int, int], *, anew: bool = False
) -> tuple[Calibration, list[Finding]]:
    """The stored calibration; or, `anew`, all of it but what was measured in another picture's pixels."""
    stored = load_calibration(config.calibration_dir)
    picture = {"frame_size": frame_size, "sensor_offset": config.camera.sensor_offset}
    if stored.frame_size is None or stored == stored.but(**picture):
        return stored.but(**picture), []
    change = "The picture has changed from {}×{} to {}×{}".format(*stored.frame_size, *frame_size)
    if frame_size == stored.frame_size:
        change = "The window on the sensor has moved"
    if not anew:
        raise BeltsortError(
            f"{change} since the line was calibrated.",
            "Use the line's own camera or its recording. If the change is meant, run: beltsort calibrate",
        )
    for section, key in (("belt", "mm_per_px"), ("belt", "datum_px"), ("camera", "roi")):
        if getattr(getattr(config, section), key) is not None:
            raise BeltsortError(
                f"{change}, and {where(config, section, key)} may still be in the old pixels.",
                "Comment that line out; or make sure of it, and run `beltsort calibrate forget all` first.",
            )
    advice = "Measure the scale again, and check each gate's distance from the middle of the new picture."
    findings = [Finding("picture", f"{change}, so the ROI, scale and lens are dropped.", "note", advice)]
    if config.model_file.exists() and not stored.mm_per_px:
        reading = "It was taught with no scale, so it knows sizes only in the old pixels."
        findings.append(Finding("model", reading, "fail", "Teach each kind again, then train."))
    kept = Calibration(exposure=stored.exposure, focus=stored.focus, gates=stored.gates, moves=stored.moves)
    return kept.but(**picture), findings


def with_roi(config: Config, calibration: Calibration, roi: Box) -> Calibration:
    """A person's own ROI, which no mask narrows."""
    assert calibration.frame_size
    (x, y, w, h), (width, height) = roi, calibration.frame_size
    if min(x, y) < 0 or x + w > width or y + h > height or min(w, h) < MIN_ROI_PX:
        raise BeltsortError(
            f"The ROI {list(roi)} does not lie within the {width}×{height} frame, or is too small.",
            f"Give x, y, width and height in pixels, at least {MIN_ROI_PX} each way.",
        )
    refuse_if_hidden(config, "camera", "roi", tuple(roi))
    return calibration.but(roi=roi, belt_outlines=[])


def store(config: Config, calibration: Calibration) -> bool:
    """Whether that changed anything. If so, `undo` takes it back, even if it was the first."""
    with suppress(BeltsortError):  # a damaged one is simply replaced
        before = load_calibration(config.calibration_dir)
        if before.name == calibration.name:
            return False
        if before.name is None:
            save_calibration(config.calibration_dir, before)
    save_calibration(config.calibration_dir, calibration)
    return True


def save_roi(config: Config, roi: Box, frame_size: tuple[int, int]) -> None:
    calibration, _ = calibration_for(config, frame_size)
    store(config, with_roi(config, calibration, roi))
