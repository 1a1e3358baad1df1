"""Follows blobs on the coarse grid, so that few of them need the cost of an outline."""

import math
from dataclasses import dataclass, field

from edge.parts import VIEWS
from edge.vision.track import Track


@dataclass(slots=True, eq=False)
class Patch:
    """A blob that has been outlined. While it keeps its shape, its parts need no second outline."""

    place: float
    across: float
    area_px: float
    outlined_at_px: float
    outlines: int
    tracks: list[Track] = field(default_factory=list)

    def take_from(self, known: list[Patch], cell_px: int) -> Patch | None:
        """Removes and gives the patch of the last look that this one is."""
        reach = 0.25 * math.sqrt(self.area_px) + 2 * cell_px
        for before in known:
            near = abs(before.place - self.place) < reach and abs(before.across - self.across) < reach
            if near and 0.85 < self.area_px / before.area_px < 1.18:
                known.remove(before)
                return before
        return None

    def carry_on(self, before: Patch, travel_px: float) -> None:
        """Takes over its parts with no new outline."""
        for track in before.tracks:
            track.follow(self.place - before.place, self.across - before.across, travel_px)
        self.outlined_at_px, self.outlines, self.tracks = (
            before.outlined_at_px,
            before.outlines,
            before.tracks,
        )

    def wants_outline(self, travel_px: float, step_px: float, every_view: bool) -> bool:
        undecided = [track for track in self.tracks if not track.decided]
        if not undecided and (self.tracks or self.outlines >= VIEWS):
            return False
        if len(self.tracks) > 1 and any(track.slipping for track in undecided):
            return True
        if len(self.tracks) == 1:
            [track] = undecided
            _, _, width, height = track.sightings[-1].box
            # A blob far larger than its part holds something more: a long shadow, or a neighbour in it.
            plain = not every_view and self.area_px < 1.3 * width * height
            if track.has_its_views or (plain and track.settled):
                return False
        return abs(travel_px - self.outlined_at_px) > 0.4 * step_px
