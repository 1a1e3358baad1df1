"""The running line: its loop, and the one door through which other threads change it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from beltsort.config import Config
from beltsort.service.tally import Tally
from beltsort.web.page import Page
from beltsort.wiring import Setup
from edge.cameras.camera import Frame
from edge.cameras.capture import Capture
from edge.journal.writer import Journal
from edge.line import Line, Step
from edge.sorter.link import SorterLink
from models.base.errors import BeltsortError

Watcher = Callable[[Frame | None, Step], None]
"""Called on the loop's thread at every turn, with or without a frame. It must not wait for anything."""
LONGEST_TURN_S = 0.04


@dataclass(frozen=True, eq=False)
class Change:
    """A new config and setup that have been checked."""

    config: Config
    setup: Setup
    relearn: bool
    """The belt is to be looked at in another way."""
    made: threading.Event = field(default_factory=threading.Event)


@dataclass(eq=False)
class Station:
    config: Config
    setup: Setup
    line: Line
    link: SorterLink | None
    journal: Journal
    page: Page
    watchers: list[Watcher]
    tally: Tally = field(default_factory=Tally)
    frame: Frame | None = None
    """The latest, as the camera gave it."""
    _changes: deque[Change] = field(default_factory=deque)
    _ended: bool = False

    def change(self, change: Change) -> None:
        """From another thread. It returns when the loop has made the change, between two frames."""
        self._changes.append(change)
        while not change.made.wait(LONGEST_TURN_S):
            if self._ended:
                raise BeltsortError("The line is stopping.", "It will read its files when it starts again.")

    def run(self, capture: Capture, stopping: Callable[[], bool]) -> None:
        """Until the recording ends or it is told to stop. However it ends, every part gets its record."""
        try:
            while not (stopping() or capture.ended):
                frame = capture.take(LONGEST_TURN_S)
                self.line.faults.follow("camera", [capture.fault])
                if self._changes:
                    self._make(self._changes.popleft())
                self._turn(frame)
            if not stopping():
                self._see_out(stopping)
        finally:
            self._ended = True
            self.line.router.halt()
            if self.link:
                self.link.close(self.line.router, self.line.faults)
            self._publish(None, self.line.finish())

    def _turn(self, frame: Frame | None) -> None:
        began = time.monotonic()
        if frame:
            if self.link and (travel_mm := self.link.encoder_mm(frame.t)) is not None:
                frame = replace(frame, encoder_mm=travel_mm)
            self.frame = frame
        self._act(frame, self.line.step(frame, time.monotonic) if frame else self.line.idle(began))
        self.tally.add_turn(frame, began, time.monotonic())

    def _act(self, frame: Frame | None, step: Step) -> None:
        if self.link:
            self.link.serve(step.pulses, self.line.router, self.line.faults)
        self._publish(frame, step)

    def _publish(self, frame: Frame | None, step: Step) -> None:
        faults = self.line.faults
        faults.follow("reporting", [self.journal.warning, *self.page.warnings])
        self.journal.note_faults(faults.active)
        self.journal.add(step.parts)
        self.tally.add_parts(step.parts)
        self.page.show(self.line, frame, step.parts)
        for watcher in self.watchers:
            watcher(frame, step)

    def _see_out(self, stopping: Callable[[], bool]) -> None:
        """After a recording, the parts still on the belt go on to their gates."""
        self._act(None, self.line.finish())
        while self.link and self.link.busy and not stopping():
            time.sleep(LONGEST_TURN_S)
            self._act(None, Step())
        self._act(None, self.line.finish())

    def _make(self, change: Change) -> None:
        config, setup = change.config, change.setup
        if change.relearn:
            self._act(None, self.line.rewatch(setup.geometry, config.segmentation))
        self.line.use(setup.model)
        self.line.router.use(setup.sorter)
        self.journal.use(config.recipe, setup.calibration)
        self.config, self.setup = config, setup
        change.made.set()
