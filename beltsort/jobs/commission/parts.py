"""`calibrate parts`: studies a view that is not plain, from boxes round a few of its parts."""

from collections.abc import Sequence
from dataclasses import replace

from beltsort.jobs.commission.session import Session
from calibration.drawings import belt_drawing
from calibration.findings import Finding
from calibration.survey import Survey
from edge.calibration import save_scene
from edge.vision.geometry import Box
from edge.vision.scene import study_scene
from models.base.errors import BeltsortError
from models.base.progress import progress

MOST_BOXES = 12


def parse_box(text: str) -> Box:
    try:
        x, y, width, height = (round(float(number)) for number in text.split(","))
    except (ValueError, OverflowError) as error:
        remedy = "Give x, y, width and height in pixels, such as: --part 370,261,38,30"
        raise BeltsortError(f"--part {text} is not a box.", remedy) from error
    return x, y, width, height


def calibrate_parts(session: Session, boxes: Sequence[Box], frame: int) -> None:
    """What a person pointed out is stored even if the count is in doubt: it is the best that is known."""
    if len(boxes) > MOST_BOXES:
        raise BeltsortError(f"{len(boxes)} boxes are too many.", "One to three typical parts are enough.")
    if boxes and session.footage.live:
        raise BeltsortError(
            "Boxes need a frame that can be looked at again, and a camera's has passed.",
            "Record one: beltsort record clip.avi --seconds 20. Then name that clip here.",
        )
    found = study_view(session, boxes, frame)
    belt = found.moving_belt
    if belt.doubts and not boxes:
        raise BeltsortError(f"{belt.doubts[0].cause} Nothing was stored.", belt.doubts[0].remedy)
    session.tell(
        [
            Finding("parts", f"{found.part_count} seen, on a belt that moves {belt.direction}"),
            *(Finding(doubt.name, doubt.cause, "note", doubt.remedy) for doubt in belt.doubts),
        ]
    )
    if session.config.model_file.exists():
        advice = "Run `beltsort check` with parts on the belt. If it no longer knows them, teach again."
        session.tell([Finding("model", "it was taught from other outlines", "note", advice)])
    assert found.picture is not None
    views = [view for part in found.parts for view in part.views]
    drawing = belt_drawing(found.picture, replace(session.geometry, direction=belt.direction), views)
    session.draw("parts", drawing, "green: ROI", "yellow: datum and direction")


def study_view(session: Session, boxes: Sequence[Box], frame: int) -> Survey:
    """Watches the belt with a new study, which is kept unless it is unguided and in doubt."""
    footage, config = session.footage, session.config
    unstudied = session.calibration.but(scene=None, direction=None)
    frames = footage.play(session.seconds if footage.endless else None, encoder=False)
    geometry = unstudied.geometry(config.camera, config.belt)
    scene = study_scene(progress(frames, "Studying the view"), geometry, boxes, frame)
    found = session.survey(replace(geometry, scene=scene))
    if boxes or not found.snapshot.doubts:
        name = save_scene(config.calibration_dir, scene)
        session.calibration = unstudied.but(scene=name, direction=scene.heading.direction)
    return found
