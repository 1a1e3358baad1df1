"""Where the belt will be, and how surely."""

import math

from edge.parts import BeltState
from edge.routing.gates import PLACE_ERROR_MM, Speeds, Stretch
from edge.sorter.settings import SorterSettings

HICCUP_S = 0.05
"""A pulse goes to the link this long, and a frame, before it is due: the next frame may be slow."""
ENCODER_AHEAD_S = 0.15
"""A pulse that waits for an encoder count loses nothing by going earlier."""
PACE_MEMORY_MM = 300.0
STANDSTILL_MM_S = 1.0
GAP_PERIODS = 2.5
LONG_GAP_S = 0.25
"""After so long with no frame, like parts at an even pitch can be matched with the wrong ones."""
LOST_VIEW = 0.25
SPEED_ERROR = 0.005
"""Of a speed that was measured, and is then kept."""


class Forecast:
    def __init__(self, state: BeltState, settings: SorterSettings) -> None:
        self.state = self.previous = state
        self.speed_mm_s = self.pace_mm_s = max(state.speed_mm_s, 0.0)
        self.now = state.t
        self.doubt_mm = 0.0
        """A running total: since it stood at some value, the travel may have gone wrong by its growth."""
        self._ramping_mm_s2 = self._last_change_mm_s2 = self._coasted_s = 0.0
        self.use(settings)

    def use(self, settings: SorterSettings) -> None:
        self.by_encoder = settings.encoder_mm_per_count is not None
        self._ramp_mm_s2 = settings.ramp_mm_s2

    def update(self, state: BeltState) -> None:
        elapsed_s = state.t - self.state.t
        self.doubt_mm += max(state.doubt_mm - self.state.doubt_mm, 0.0) + self._unmeasured_mm(
            state, elapsed_s
        )
        change = (state.speed_mm_s - self.state.speed_mm_s) / elapsed_s if elapsed_s > 0 else 0.0
        # Twice the same way is a ramp; once may be noise.
        steady = change * self._last_change_mm_s2 > 0 and not self.by_encoder
        self._ramping_mm_s2 = min(change, self._last_change_mm_s2, key=abs) if steady else 0.0
        self._last_change_mm_s2 = change
        self.previous, self.state = self.state, state
        self.speed_mm_s = max(state.speed_mm_s, 0.0)
        # The top speed fades with travel, not with time, so that it outlasts a stop.
        kept = max(0.0, 1 - max(state.travel_mm - self.previous.travel_mm, 0.0) / PACE_MEMORY_MM)
        self.pace_mm_s = self.speed_mm_s + max(self.pace_mm_s - self.speed_mm_s, 0.0) * kept

    def _unmeasured_mm(self, state: BeltState, elapsed_s: float) -> float:
        """How far the belt may have strayed since the last frame from the travel that it is given."""
        before, ramp = self.state, self._ramp_mm_s2
        if state.coasting:
            self._coasted_s += elapsed_s
            strays_mm_s = min(ramp * (self._coasted_s - elapsed_s / 2), self.pace_mm_s)
            return elapsed_s * max(strays_mm_s, SPEED_ERROR * self.speed_mm_s)
        self._coasted_s = 0.0
        if self.by_encoder or not self._is_gap(before, state):
            return 0.0
        # Either the measure across lost frames is right, or the speed held.
        surprise_mm = abs(state.travel_mm - before.travel_mm - before.speed_mm_s * elapsed_s)
        could_mm = min(ramp * elapsed_s**2 / 4, self.pace_mm_s * elapsed_s) if elapsed_s > LONG_GAP_S else 0.0
        return max(surprise_mm - PLACE_ERROR_MM, could_mm)

    def _is_gap(self, before: BeltState, now: BeltState) -> bool:
        """By the clock; or by a leap of the belt, as after a picture that was frozen."""
        gap_s, (first_mm, last_mm) = GAP_PERIODS * before.frame_period_s, now.in_view_mm
        leap_mm = max(gap_s * self.pace_mm_s, LOST_VIEW * (last_mm - first_mm))
        return now.t - before.t > gap_s or abs(now.travel_mm - before.travel_mm) > leap_mm

    def lost_stretch(self, doubt_mm: float) -> Stretch | None:
        """The belt that went by too quickly to be searched, if many frames were lost before the latest."""
        before, now = self.previous, self.state
        first_mm, last_mm = now.in_view_mm
        if self._is_gap(before, now) and now.travel_mm - before.travel_mm + doubt_mm > LOST_VIEW * (
            last_mm - first_mm
        ):
            # A thing is known only once it has been followed up to the datum line.
            return before.travel_mm - doubt_mm, max(now.travel_mm, first_mm)
        return (before.in_view_mm[1], first_mm) if before.in_view_mm[1] < first_mm else None

    @property
    def moving(self) -> bool:
        return self.speed_mm_s > max(STANDSTILL_MM_S, self.pace_mm_s / 50)

    @property
    def horizon_s(self) -> float:
        return self.state.frame_period_s + HICCUP_S

    @property
    def travel_mm(self) -> float:
        return self.state.travel_mm + self.speed_mm_s * (self.now - self.state.t)

    @property
    def commit_mm(self) -> float:
        """A pulse that is due within this much travel goes to the link now."""
        if self.by_encoder:
            return self.pace_mm_s * max(self.horizon_s, ENCODER_AHEAD_S)
        return self.speed_mm_s * self.horizon_s

    @property
    def speeds(self) -> Speeds:
        """For a pulse that goes to the link now."""
        # An ordinary delay does not count, so that a run and its replay reject the same parts.
        return self._speeds(self.horizon_s + max(self.now - self.state.t - HICCUP_S, 0.0))

    @property
    def usual_speeds(self) -> Speeds:
        """For a pulse that is still far off: by then, frames will be fresh again."""
        return self._speeds(self.horizon_s)

    def _speeds(self, blind_s: float) -> Speeds:
        return Speeds(self.speed_mm_s, self.pace_mm_s, 0.0 if self.by_encoder else self._ramp_mm_s2, blind_s)

    def time_of(self, travel_mm: float) -> float:
        """When the belt gets there; now, if it has."""
        speed = max(self.speed_mm_s, 1e-3)
        ahead_s = max(travel_mm - self.travel_mm, 0.0) / speed
        # The speed is the mean over the last frame, so a ramp has had half a frame more.
        blind_s = min(self.now - self.state.t + ahead_s, 2 * self.horizon_s)
        gained_s = self._ramping_mm_s2 * blind_s * (blind_s + self.state.frame_period_s) / 2 / speed
        return self.now + ahead_s - min(max(gained_s, -ahead_s / 2), ahead_s / 2)

    def soonest_s(self, travel_mm: float) -> float:
        """How soon the belt could get there, if it sped up as hard as it can."""
        way_mm, speed = max(travel_mm - self.travel_mm, 0.0), max(self.speed_mm_s, 1e-3)
        return 2 * way_mm / (speed + math.sqrt(speed**2 + 2 * self._ramp_mm_s2 * way_mm))

    def measured_travel_mm(self, t: float) -> float:
        """For a time since the frame before last."""
        before, after = self.previous, self.state
        # Within a stall the speed may have changed, so only the nearer frame tells anything.
        if t > after.t or after.t - before.t > 3 * after.frame_period_s:
            nearer = before if t - before.t < after.t - t else after
            return nearer.travel_mm + nearer.speed_mm_s * (t - nearer.t)
        return _interpolate(t, before.t, after.t, before.travel_mm, after.travel_mm)

    def measured_time(self, travel_mm: float) -> float:
        before, after = self.previous, self.state
        return _interpolate(travel_mm, before.travel_mm, after.travel_mm, before.t, after.t)


def _interpolate(x: float, x0: float, x1: float, y0: float, y1: float) -> float:
    return y1 if x1 == x0 else y0 + (y1 - y0) * (x - x0) / (x1 - x0)
