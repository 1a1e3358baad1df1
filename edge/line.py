"""The line: segment, track, classify, inspect, route. Frames go in; records and gate pulses come out."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from edge.cameras.camera import Frame
from edge.faults import FaultBoard
from edge.parts import BeltState, Footprint, Outcome, Parcel, PartRecord, SortedPart
from edge.sorter.pulses import Pulse
from edge.sorter.router import Router
from edge.verdict import Verdict, judge
from edge.vision.geometry import Geometry
from edge.vision.moving_belt import MovingBelt
from edge.vision.settings import SegmentationSettings
from edge.vision.track import SeenPart, Spot
from edge.vision.watcher import BeltWatcher
from models.model import Model


@dataclass(frozen=True, slots=True)
class Step:
    parts: list[SortedPart] = field(default_factory=list)
    """Those whose outcome became final."""
    pulses: list[Pulse] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class OnItsWay:
    verdict: Verdict
    belt: MovingBelt
    datum_t: float | None = None
    outcome: Outcome | None = None


class Line:
    def __init__(
        self, watcher: BeltWatcher, model: Model | None, router: Router, faults: FaultBoard, first_id: int = 1
    ) -> None:
        self.watcher, self.model, self.router, self.faults = watcher, model, router, faults
        self.verdicts: dict[int, list[Verdict]] = {}
        """Of the parts in view, by the number of their track."""
        self._on_their_way: dict[int, OnItsWay] = {}
        self._before_datum: list[OnItsWay] = []
        self._parcel_ids, self._record_ids = itertools.count(), itertools.count(first_id)
        self.first_t = 0.0
        """The time of the first frame, from which the records count theirs."""
        self._started = False
        self._origin_mm = 0.0
        self._undecided: tuple[list[Spot], list[Footprint]] = [], []
        self._state: BeltState | None = None

    @property
    def learning(self) -> bool:
        return self.watcher.learning

    @property
    def speed_mm_s(self) -> float | None:
        return self._state.speed_mm_s if self._state and self.watcher.geometry.mm_per_px else None

    def step(self, frame: Frame, clock: Callable[[], float] | None = None) -> Step:
        """`clock` tells the time on the frames' clock; without one, the work takes no time."""
        if not self._started:
            self.first_t, self._started = frame.t, True
        seen = self.watcher.see(frame, every_view=bool(self.model and self.model.inspector))
        self.faults.follow("vision", self.watcher.faults)
        self._admit(seen)
        if belt := self.watcher.belt:
            self._state = self._belt_state(belt, frame.t)
        elif self._state:
            self._forget_belt()  # its direction was misread
        return self._conclude(*self.router.advance(self._state, clock() if clock else frame.t))

    def idle(self, now: float) -> Step:
        """For when no frame came."""
        return self._conclude(*self.router.advance(None, now))

    def finish(self) -> Step:
        """The belt is taken to go on at its last speed. Call it again once a live link has answered."""
        last = self._close_watcher()
        pulses, outcomes = self.router.finish()
        step = self._conclude(pulses, outcomes)
        return Step(last.parts + step.parts, last.pulses + step.pulses)

    def use(self, model: Model | None) -> None:
        """Parts already on their way keep their decisions."""
        self.model = model

    def rewatch(self, geometry: Geometry, segmentation: SegmentationSettings) -> Step:
        """Learns the belt anew. Its travel is unknown meanwhile, so the parts on their way are rejected."""
        self.router.halt()
        step = self._close_watcher()
        self._forget_belt()
        self.watcher = BeltWatcher(geometry, segmentation, live=self.watcher.live)
        return step

    def _forget_belt(self) -> None:
        self.router.halt()
        self.router.resume()
        self._time_crossings(ending=True)
        self._origin_mm = self._state.in_view_mm[1] if self._state else self._origin_mm
        self._state, self.verdicts = None, {}

    def _close_watcher(self) -> Step:
        self._admit(self.watcher.finish())
        belt, frame = self.watcher.belt, self.watcher.frame
        if not belt or not frame:
            return Step()
        self._state = self._belt_state(belt, frame.t)
        self._time_crossings(ending=True)
        return self._conclude(*self.router.advance(self._state, frame.t))

    def _admit(self, seen: list[SeenPart]) -> None:
        belt, scale = self.watcher.belt, self._scale
        if not (seen and belt):
            return
        in_view = {track.number for track in belt.tracker.tracks}
        self.verdicts = {number: kept for number, kept in self.verdicts.items() if number in in_view}
        for part in seen:
            self.verdicts[part.number] = verdicts = judge(part, self.model, belt.heading)
            for verdict in verdicts:
                number, (length, width) = next(self._parcel_ids), verdict.size_px
                self._on_their_way[number] = waiting = OnItsWay(verdict, belt)
                self._before_datum.append(waiting)
                footprint = self._footprint(verdict.spot, belt)
                self.router.add(
                    Parcel(number, footprint, verdict.label, verdict.reason, length * scale, width * scale)
                )

    @property
    def _scale(self) -> float:
        return self.watcher.geometry.mm_per_px or 1.0  # with no scale there are no gates

    def _travel_mm(self, travel_px: float, belt: MovingBelt) -> float:
        origin_mm = self._origin_mm if belt.encoder_start_mm is None else belt.encoder_start_mm
        return origin_mm + travel_px * self._scale

    def _footprint(self, spot: Spot, belt: MovingBelt) -> Footprint:
        scale = self._scale
        ahead, behind = (spot.place - spot.head) * scale, (spot.tail - spot.place) * scale
        sides = spot.sides[0] * scale, spot.sides[1] * scale
        return Footprint(self._travel_mm(spot.place, belt), ahead, behind, sides)

    def _belt_state(self, belt: MovingBelt, t: float) -> BeltState:
        entry, end = belt.tracker.view
        if (spots := belt.tracker.undecided) is not self._undecided[0]:
            self._undecided = spots, [self._footprint(spot, belt) for spot in spots]
        oldest_px = belt.travel_px if self._state else 0.0  # the held frames were seen too
        return BeltState(
            t,
            self._travel_mm(belt.travel_px, belt),
            belt.speed_px_s * self._scale,
            belt.period_s,
            belt.coasting,
            (self._travel_mm(oldest_px - end, belt), self._travel_mm(belt.travel_px - entry, belt)),
            self._undecided[1],
        )

    def _time_crossings(self, *, ending: bool = False) -> None:
        for waiting in self._before_datum:
            belt, travel_px = waiting.belt, waiting.verdict.crossing[0]
            if ending or belt.crossings.reached(travel_px):
                waiting.datum_t = belt.crossings.time_of(travel_px, belt.speed_px_s)

    def _conclude(self, pulses: list[Pulse], outcomes: list[Outcome]) -> Step:
        """A part's record waits for both its outcome and its time on the datum line."""
        self._time_crossings()
        final = [w for w in self._before_datum if w.datum_t is not None and w.outcome]
        self._before_datum = [waiting for waiting in self._before_datum if waiting.datum_t is None]
        for outcome in outcomes:
            waiting = self._on_their_way.pop(outcome.id)
            waiting.outcome = outcome
            if waiting.datum_t is not None:
                final.append(waiting)
        final.sort(key=lambda waiting: waiting.verdict.crossing[0])
        return Step([SortedPart(self._record(waiting), waiting.verdict.views) for waiting in final], pulses)

    def _record(self, part: OnItsWay) -> PartRecord:
        verdict, outcome, geometry = part.verdict, part.outcome, part.belt.geometry
        assert outcome and part.datum_t is not None
        x, y = part.belt.heading.to_frame(0, verdict.crossing[1])
        if geometry.lens:
            x, y = geometry.lens.to_frame(x, y)
        length_mm, width_mm = (
            round(size * geometry.mm_per_px, 2) if geometry.mm_per_px else None for size in verdict.size_px
        )
        return PartRecord(
            id=next(self._record_ids),
            time=datetime.now(UTC).isoformat(timespec="milliseconds"),
            t=round(part.datum_t - self.first_t, 4),
            x=round(x, 1),
            y=round(y, 1),
            label=verdict.label,
            confidence=None if verdict.confidence is None else round(verdict.confidence, 4),
            reason=outcome.reason,
            gate=outcome.gate,
            fire_t=None if outcome.fire_t is None else round(outcome.fire_t - self.first_t, 4),
            length_mm=length_mm,
            width_mm=width_mm,
            model=verdict.model,
            defects=verdict.defects,
            coasted=outcome.coasted,
        )
