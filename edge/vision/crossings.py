"""When the belt first reached a given travel."""

import bisect


class Crossings:
    def __init__(self, t: float, speed_px_s: float, span_px: float) -> None:
        """Remembers the last `span_px` of travel. Before `t`, the belt had this speed; 0 if unknown."""
        self._span_px, self._first_t, self._first_speed_px_s = span_px, t, speed_px_s
        self._travels, self._times = [-span_px, 0.0], [t - span_px / max(speed_px_s, 1.0), t]
        self._latest_t = t

    def add(self, t: float, travel_px: float) -> None:
        travels, times = self._travels, self._times
        if travel_px > travels[-1] + 0.25:
            if times[-1] < self._latest_t:  # it stood still, or ran back, in between
                travels.append(travels[-1])
                times.append(self._latest_t)
            travels.append(travel_px)
            times.append(t)
            if travel_px - travels[1] > 2 * self._span_px:
                old = bisect.bisect(travels, travel_px - self._span_px) - 1
                del travels[:old], times[:old]
        self._latest_t = t

    def reached(self, travel_px: float) -> bool:
        return travel_px <= self._travels[-1]

    def time_of(self, travel_px: float, speed_px_s: float) -> float:
        """For a travel not yet reached, the belt is taken to go on at the given speed."""
        travels, times = self._travels, self._times
        if not self.reached(travel_px):
            return self._latest_t + (travel_px - travels[-1]) / max(speed_px_s, 1.0)
        if travel_px < 0 and not self._first_speed_px_s:
            return self._first_t + travel_px / max(speed_px_s, 1.0)
        after = max(bisect.bisect_left(travels, travel_px), 1)
        share = (travel_px - travels[after - 1]) / max(travels[after] - travels[after - 1], 0.25)
        return times[after - 1] + share * (times[after] - times[after - 1])
