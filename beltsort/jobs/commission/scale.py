"""`calibrate scale`."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from beltsort.jobs.commission.session import Session, refuse_if_hidden, where
from calibration.drawings import belt_drawing, board_drawing
from calibration.findings import Finding
from calibration.scale import LEAST_COVER, find_boards, fit_board, length_px
from edge.calibration import SAME_SCALE, Calibration, Distortion
from edge.vision.stills import as_on_the_line
from models.base.errors import BeltsortError
from models.base.pictures import Picture
from models.base.progress import progress

GOOD_LENGTH_PX = 100
BOARD_EVERY_S = 0.3


def scale_by_part(session: Session, length_mm: float, moved: bool | None) -> None:
    found = session.survey()
    assert found.picture is not None
    parts, picture = [part.views for part in found.parts], found.picture
    if found.snapshot.learning:  # a photo, or a part on a standing belt
        still = as_on_the_line(picture, replace(session.geometry, lens=None), session.config.segmentation)
        parts = [[part.view] for part in still if not part.flaw]
    length = length_px(parts)
    mm_per_px = _adopt(session, length_mm / length, moved)
    reading = f"{mm_per_px} mm a pixel: {length_mm:g} mm is {length:.1f} px, from {len(parts)} seen"
    advice = f"One pixel is {1 / length:.1%} of this part. A longer one, or the board, measures better."
    session.tell(
        [Finding("scale", reading) if length >= GOOD_LENGTH_PX else Finding("scale", reading, "note", advice)]
    )
    session.draw(
        "scale", belt_drawing(picture, session.geometry, [view for views in parts for view in views]), reading
    )


def scale_by_board(session: Session, square_mm: float, moved: bool | None) -> None:
    roi, before = session.geometry.roi, session.calibration
    views = find_boards(progress(_now_and_then(session), "Finding the board"))
    fit = fit_board(views, square_mm, roi[2] * roi[3] if roi else None)
    if fit.cover < LEAST_COVER and before.distortion:
        raise BeltsortError(
            f"The board covers {fit.cover:.0%} of the belt, too little to replace the lens correction.",
            "Move it along the belt in steps, or print it larger.",
        )
    if fit.distortion != before.distortion:
        session.calibration = _through_lens(before, fit.distortion)
        for section, key in (("camera", "roi"), ("belt", "datum_px")):
            if getattr(getattr(session.config, section), key) is not None:
                raise BeltsortError(
                    f"{where(session.config, section, key)} is in pixels that the lens correction moves.",
                    "Comment that line out and run this again; then set it from the new scale.jpg.",
                )
    mm_per_px = _adopt(session, fit.mm_per_px, moved, same_pixels=fit.distortion == before.distortion)
    corners = np.concatenate([view.corners_px for view in views])
    reading = f"{mm_per_px} mm a pixel, from {len(corners)} corners"
    lens = Finding("lens", f"no correction needed: corners are within {fit.error_px:.2f} px")
    if fit.distortion:
        lens = Finding(
            "lens",
            f"corrected with the tilt: corners were {fit.plain_error_px:.2f} px off, now {fit.error_px:.2f}",
        )
    elif fit.cover < LEAST_COVER:
        advice = "Move it along the belt in steps, or print it larger."
        lens = Finding("lens", f"not measured: the board covers {fit.cover:.0%} of the belt", "note", advice)
    session.tell([Finding("scale", reading), lens])
    drawing = session.geometry.prepare(board_drawing(views[0].picture, views[0].corners_px))
    session.draw("scale", belt_drawing(drawing, session.geometry), reading, lens.reading)


def _now_and_then(session: Session) -> Iterator[Picture]:
    looked_t, photos = -float("inf"), session.footage.is_folder
    for frame in session.footage.play(session.seconds, encoder=False):
        if photos or frame.t - looked_t >= BOARD_EVERY_S:
            looked_t = frame.t
            yield frame.image


def _through_lens(before: Calibration, distortion: Distortion | None) -> Calibration:
    """The same piece of belt, in the newly straightened picture."""
    assert before.frame_size
    after, (width, height) = before.but(distortion=distortion), before.frame_size
    x, y, w, h = before.roi or (0, 0, width, height)
    box = [(x, y), (x + w - 1, y), (x + w - 1, y + h - 1), (x, y + h - 1)]
    outlines = []
    for corners in map(np.array, before.belt_outlines or [box]):
        points = np.linspace(corners, np.roll(corners, -1, axis=0), 40, axis=1).reshape(-1, 2)
        points = old.bend(points) if (old := before.lens()) else points
        points = new.unbend(points) if (new := after.lens()) else points
        inside = points.round().clip(0, (width - 1, height - 1)).astype(np.int32)
        outlines.append(cv2.approxPolyDP(inside, 1.0, True)[:, 0])
    return after.but(
        roi=cv2.boundingRect(np.concatenate(outlines)), belt_outlines=[o.tolist() for o in outlines]
    )


def _adopt(session: Session, measured: float, moved: bool | None, *, same_pixels: bool = True) -> float:
    """A new scale means that the camera moved, which spoils the gates; or that the old one was wrong, which
    spoils the samples. Only the engineer knows which."""
    config, calibration, mm_per_px = session.config, session.calibration, float(f"{measured:.5g}")
    if not 0.0005 < mm_per_px <= 50:
        raise BeltsortError(
            f"That gives {mm_per_px} mm a pixel, which cannot be.", "Give the size in millimetres."
        )
    refuse_if_hidden(config, "belt", "mm_per_px", mm_per_px)
    change = mm_per_px / calibration.mm_per_px - 1 if calibration.mm_per_px else 0
    changed, taught = abs(change) > SAME_SCALE, config.model_file.exists()
    gates = calibration.model_dump()["gates"]
    travels = [gate["travel"] for gate in gates.values() if gate["travel"]]
    if changed and same_pixels and moved is None and (travels or taught):
        raise BeltsortError(
            f"The scale is {mm_per_px} mm a pixel, {change:+.1%} from the stored one. Nothing was stored.",
            "Add --moved if the camera or its lens has moved; or --not-moved if the stored scale was wrong.",
        )
    if taught and changed and same_pixels and not moved:
        reading = f"the sizes that it was taught are {-change / (1 + change):+.1%} off"
        session.tell(
            [Finding("model", reading, "fail", "Remove the samples, teach each kind again, and train.")]
        )
    elif taught and not same_pixels:
        advice = "Run `beltsort check` with parts on the belt. If it no longer knows them, teach again."
        session.tell([Finding("model", "it was taught through another lens correction", "note", advice)])
    for travel in travels if moved is False else ():
        travel["mm_per_px"] = mm_per_px
    session.calibration = calibration.but(
        mm_per_px=mm_per_px, gates=gates, moves=calibration.moves + bool(moved)
    )
    return mm_per_px
