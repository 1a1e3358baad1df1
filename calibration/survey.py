"""Watches the belt with the line's own vision, and keeps what the measurements need."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from calibration.meters import WHITE, brightest_channel, crop
from edge.cameras.camera import Frame
from edge.faults import Fault
from edge.parts import Footprint, SeenPart
from edge.vision.geometry import Geometry
from edge.vision.pipeline import Vision
from edge.vision.settings import SegmentationSettings
from edge.vision.snapshot import Snapshot
from models.base.errors import BeltsortError
from models.base.pictures import Picture
from models.base.progress import progress
from models.parts import View

STANDING_PX_S = 10.0
KEPT_PARTS = 60
KEPT_LEVELS = 120
LEVELS_SIDE_PX = 160


@dataclass(eq=False)
class Survey:
    snapshot: Snapshot
    """The vision at the end."""
    times: list[float] = field(default_factory=list)
    dropped: int = 0
    levels: list[Picture] = field(default_factory=list)
    """The brightest channel of the first frames' ROI, thinned out."""
    speeds_px_s: list[float] = field(default_factory=list)
    """This and the next two have an entry for each frame since the belt was learnt."""
    coasting: list[bool] = field(default_factory=list)
    work_s: list[float] = field(default_factory=list)
    parts: list[SeenPart] = field(default_factory=list)
    """The first that were seen whole."""
    white_shares: list[float] = field(default_factory=list)
    """How much of each of them is clipped."""
    part_count: int = 0
    cut_off: list[Footprint] = field(default_factory=list)
    """The first that were cut off."""
    flawed: list[Footprint] = field(default_factory=list)
    """Those that passed among `parts`, and were cut off or touching."""
    decided_px: list[float] = field(default_factory=list)
    """How far past the datum line parts were when they were decided."""
    picture: Picture | None = None
    """A frame with a part in it, if any had one."""
    faults: dict[str, Fault] = field(default_factory=dict)

    @property
    def moving_belt(self) -> Snapshot:
        if self.snapshot.learning:
            for fault in self.faults.values():
                raise BeltsortError(fault.cause, fault.remedy)
            raise BeltsortError(
                "The belt was not seen to move.", "Run it, with a few parts on it, and try again."
            )
        return self.snapshot

    @property
    def fps(self) -> float:
        return 1 / float(np.median(np.diff(self.times))) if len(self.times) > 1 else 30.0

    @property
    def speed_px_s(self) -> float:
        """Its running speed, whatever stops there were."""
        measured = np.abs(self.speeds_px_s)[np.logical_not(self.coasting)]
        moving = measured[measured > STANDING_PX_S]
        return float(np.median(moving)) if moving.size else abs(self.moving_belt.speed_px_s)

    def levels_on_belt(self) -> np.ndarray:
        """With NaN where the mask says that there is no belt."""
        levels, geometry = np.stack(self.levels).astype(np.float32), self.snapshot.geometry
        if geometry.belt_mask is not None:
            levels[:, _thinned(geometry.belt_mask, geometry) == 0] = np.nan
        return levels


def survey(
    frames: Iterable[Frame], geometry: Geometry, settings: SegmentationSettings, *, live: bool
) -> Survey:
    vision = Vision(geometry, settings, live=live)
    found = Survey(vision.snapshot())
    for frame in progress(frames, "Watching the belt"):
        learnt, started = not found.snapshot.learning, time.thread_time()
        seen = vision.see(frame)
        work_s, belt = time.thread_time() - started, vision.snapshot()
        assert seen.frame
        if learnt and not belt.learning:
            found.work_s.append(work_s)
            found.speeds_px_s.append(belt.speed_px_s)
            found.coasting.append(belt.coasting)
            found.decided_px += [belt.travel_px - part.crossing_px for part in seen.parts if not part.flaw]
            found.dropped += frame.dropped
        found.snapshot = belt
        found.times.append(frame.t)
        found.faults |= {fault.name: fault for fault in seen.faults}
        if len(found.levels) < KEPT_LEVELS:
            found.levels.append(brightest_channel(_thinned(seen.frame.image, geometry)))
        _keep(found, seen.parts)
        if not found.parts:
            found.picture = seen.frame.image
    _keep(found, vision.finish().parts)
    found.snapshot = vision.snapshot()
    return found


def _keep(found: Survey, parts: list[SeenPart]) -> None:
    found.part_count += len(parts)
    for part in parts:
        if part.flaw == "partial" and len(found.cut_off) < KEPT_PARTS:
            found.cut_off.append(part.footprint)
        if part.flaw and len(found.parts) < KEPT_PARTS:
            found.flawed.append(part.footprint)
        if not part.flaw and len(found.parts) < KEPT_PARTS:
            if not found.parts:
                found.picture = part.views[0].frame
            found.white_shares.append(_white_share(part.views[0]))
            # Only the pictured frame is kept: sixty parts would hold on to hundreds.
            views = [
                view if view.frame is found.picture else replace(view, frame=None) for view in part.views
            ]
            found.parts.append(replace(part, views=views))


def _white_share(view: View) -> float:
    """By the frame itself, since a view's light has been evened out."""
    assert view.frame is not None
    seen = crop(view.frame, (*view.origin, view.mask.shape[1], view.mask.shape[0]))
    return float((brightest_channel(seen)[view.mask > 0] >= WHITE).mean())


def _thinned(picture: Picture, geometry: Geometry) -> Picture:
    belt = crop(picture, geometry.roi)
    step = max(1, max(belt.shape) // LEVELS_SIDE_PX)
    return belt[::step, ::step].copy()
