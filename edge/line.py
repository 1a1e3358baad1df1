"""The line: see, classify, inspect, route. Frames and times go in; records and gate pulses come out."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from edge.cameras.camera import Frame
from edge.faults import FaultBoard
from edge.parts import BeltState, Outcome, Part, PartRecord, Reason, Report, SeenPart, SortedPart, Step
from edge.routing.router import Router, Routing
from edge.scale_watch import ScaleWatch
from edge.vision.geometry import Geometry
from edge.vision.pipeline import Seen, Vision
from edge.vision.settings import SegmentationSettings
from models.geometry import measure
from models.model import Model
from models.parts import Defect, Recognition

Reports = Sequence[Report] | None
"""What the sorter has said of earlier pulses. With no sorter it is None, and every pulse counts as fired."""


@dataclass(slots=True, eq=False)
class _Draft:
    """A record that waits for its part's outcome, and for its time on the datum line."""

    seen: SeenPart
    label: str | None
    confidence: float | None
    size_mm: tuple[float, float] | None
    model: str | None
    defects: list[Defect]
    flaw: Reason | None
    datum_t: float | None = None
    outcome: Outcome | None = None


class Line:
    def __init__(
        self,
        vision: Vision,
        model: Model | None,
        router: Router,
        faults: FaultBoard,
        time_of_day: Callable[[], str],
        first_id: int = 1,
    ) -> None:
        """`time_of_day` stamps the records, and times nothing."""
        self.vision, self.router, self.faults = vision, router, faults
        self.model = model
        """It may be replaced between two steps. Parts on their way keep their decisions."""
        self.first_t = 0.0
        """The time of the first frame, from which the records count theirs."""
        self._time_of_day, self._scale_watch = time_of_day, ScaleWatch()
        self._belt: BeltState | None = None
        self._drafts: dict[int, _Draft] = {}
        self._before_datum: list[_Draft] = []
        self._part_ids, self._record_ids = itertools.count(), itertools.count(first_id)
        self._started = self._halted = False

    @property
    def speed_mm_s(self) -> float | None:
        belt = self._belt
        return belt.speed_mm_s if belt and self.vision.snapshot().geometry.mm_per_px else None

    def step(self, frame: Frame, clock: Callable[[], float] | None = None, reports: Reports = None) -> Step:
        """`clock` tells the time on the frames' clock; without one, the work takes no time."""
        if not self._started:
            self.first_t, self._started = frame.t, True
        seen = self.vision.see(frame, every_view=bool(self.model and self.model.inspector))
        self.faults.follow("vision", seen.faults)
        parts = self._classify(seen)
        self.faults.follow("scale", [self._scale_watch.fault])
        if self._belt and not seen.belt:  # its direction was misread
            self.router.halt()
            self._time_crossings(ending=True)
        self._belt = seen.belt
        now = clock() if clock else frame.t
        routing = self.router.advance(seen.belt, parts, reports, now, stopped=self._stopped())
        return self._conclude(routing, seen.frame)

    def idle(self, now: float, reports: Reports = None) -> Step:
        """For when no frame came."""
        return self._conclude(self.router.advance(None, (), reports, now, stopped=self._stopped()))

    def halt(self) -> None:
        """No gate opens from now on, and the parts on their way end as `fault`."""
        self._halted = True
        self._halt_router()

    def finish(self, reports: Reports = None) -> Step:
        """The belt is taken to go on at its last speed. Call it again once a live sorter has answered."""
        last = self._see_the_last(linked=reports is not None)
        step = self._conclude(self.router.finish(reports, stopped=self._stopped()))
        return replace(step, parts=last.parts + step.parts, pulses=last.pulses + step.pulses)

    def relearn(self, geometry: Geometry, segmentation: SegmentationSettings, *, linked: bool) -> Step:
        """Learns the belt anew. Its travel is unknown meanwhile, so the parts on their way are rejected."""
        self.halt()
        step = self._see_the_last(linked=linked)
        self.vision, self._belt, self._halted = self.vision.renewed(geometry, segmentation), None, False
        return step

    def _see_the_last(self, *, linked: bool) -> Step:
        seen = self.vision.finish()
        if not seen.belt:
            return Step(faults=self.faults.active)
        parts, self._belt = self._classify(seen), seen.belt
        self._time_crossings(ending=True)
        reports = () if linked else None
        routing = self.router.advance(seen.belt, parts, reports, seen.belt.t, stopped=self._stopped())
        return self._conclude(routing)

    def _stopped(self) -> bool:
        if self.faults.take_stop():
            self._halt_router()
        return self._halted or self.faults.stopping

    def _halt_router(self) -> None:
        self.router.halt(unmeasured_motion=self.vision.sees_first_motion())

    def _classify(self, seen: Seen) -> list[Part]:
        """A detector may find several parts in what was seen as one."""
        parts = []
        for part in seen.parts:
            answers = [Recognition(None)]
            if self.model and part.flaw != "partial":
                answers = self.model.recognise(part.views)
            for answer in answers:
                self._scale_watch.note(answer)
                piece = self.vision.piece_of(part, answer.piece) if answer.piece else part
                parts.append(self._inspect(piece, answer))
        return parts

    def _inspect(self, seen: SeenPart, answer: Recognition) -> Part:
        model, views, defects = self.model, seen.views, []
        label = None if seen.flaw else answer.label
        reason: Reason | None = None if label else seen.flaw or ("touching" if answer.touching else "unknown")
        scale = self.vision.snapshot().geometry.mm_per_px
        length_mm, width_mm = (size_px * (scale or 1.0) for size_px in measure(views[0].mask))
        if label and model and model.inspector:
            inspection = model.inspector.inspect(label, views)
            reason, defects = inspection.reason, inspection.defects
            views = sorted(views, key=lambda view: view is not inspection.view)
        reason = "fault" if seen.interrupted else reason
        # A part on its way must not hold whole frames.
        seen = replace(seen, views=[replace(view, frame=None) for view in views])
        self.vision.caption(seen, label, reason)
        part = Part(next(self._part_ids), seen.footprint, label, reason, length_mm, width_mm)
        self._drafts[part.id] = draft = _Draft(
            seen,
            label,
            None if seen.flaw else answer.confidence,
            (round(length_mm, 2), round(width_mm, 2)) if scale else None,
            model.name if model else None,
            defects,
            seen.reason or (reason if label else None),
        )
        self._before_datum.append(draft)
        return part

    def _time_crossings(self, *, ending: bool = False) -> None:
        for draft in self._before_datum:
            if draft.datum_t is None:
                draft.datum_t = self.vision.datum_time(draft.seen, ending=ending)

    def _conclude(self, routing: Routing, frame: Frame | None = None) -> Step:
        self.faults.follow("routing", routing.faults)
        self._time_crossings()
        final = [draft for draft in self._before_datum if draft.datum_t is not None and draft.outcome]
        self._before_datum = [draft for draft in self._before_datum if draft.datum_t is None]
        for outcome in routing.outcomes:
            draft = self._drafts.pop(outcome.id)
            draft.outcome = outcome
            if draft.datum_t is not None:
                final.append(draft)
        final.sort(key=lambda draft: draft.seen.crossing_px)
        parts = [SortedPart(self._record(draft), draft.seen.views, draft.flaw) for draft in final]
        return Step(parts, routing.pulses, frame, self.faults.active)

    def _record(self, draft: _Draft) -> PartRecord:
        outcome, (x, y) = draft.outcome, draft.seen.datum_xy
        assert outcome and draft.datum_t is not None
        length_mm, width_mm = draft.size_mm or (None, None)
        return PartRecord(
            id=next(self._record_ids),
            time=self._time_of_day(),
            t=round(draft.datum_t - self.first_t, 4),
            x=round(x, 1),
            y=round(y, 1),
            label=draft.label,
            confidence=None if draft.confidence is None else round(draft.confidence, 4),
            reason=outcome.reason,
            gate=outcome.gate,
            fire_t=None if outcome.fire_t is None else round(outcome.fire_t - self.first_t, 4),
            length_mm=length_mm,
            width_mm=width_mm,
            model=draft.model,
            defects=draft.defects,
            coasted=outcome.coasted,
            confirmed=outcome.confirmed,
        )
