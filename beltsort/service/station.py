"""The running line: its loop, what that watches for, and the one door by which other threads change it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from beltsort.config import Config
from beltsort.service.mqtt import Mqtt
from beltsort.service.page import Page
from beltsort.service.status import Tally
from beltsort.sinks.fault_file import FaultFile
from beltsort.wiring import Setup
from edge.calibration import load_calibration, save_calibration
from edge.cameras.camera import Frame
from edge.cameras.capture import Capture
from edge.faults import Fault, FaultBoard
from edge.journal.writer import Journal
from edge.line import Line, Reports
from edge.parts import Sink, Step
from edge.routing.alarms import after_a_kill
from edge.sorter.link import SorterLink
from models.base.errors import BeltsortError

LONGEST_TURN_S = 0.04
STALE_S, LAG_WINDOW_S = 0.25, 10.0
FALLING_BEHIND = Fault(
    "falling_behind",
    "Most frames are late or follow lost ones, so good parts may be rejected.",
    "Stop other work on this machine, lower camera.fps, narrow the ROI, or choose a faster back end.",
    warning=True,
)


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
    fault_file: FaultFile
    journal: Journal
    page: Page
    mqtt: Mqtt
    sinks: list[Sink]
    """Those beyond the ones that every line has."""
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
        line = self.line
        try:
            self._expect_a_kill()
            self.fault_file.store(line.faults.active)  # on disk before the belt can start
            while not (stopping() or capture.ended):
                frame = capture.take(LONGEST_TURN_S)
                line.faults.follow("camera", [capture.fault])
                if self._changes:
                    self._make(self._changes.popleft())
                self._turn(frame)
            if not stopping():
                self._see_out(stopping)
        finally:
            self._ended = True
            line.halt()
            if self.link:
                self.link.close(line.faults)
            last = line.finish(self._reports())
            self.fault_file.if_killed = []
            self._publish(last)

    def _turn(self, frame: Frame | None) -> None:
        began = time.monotonic()
        if frame:
            if self.link and (travel_mm := self.link.encoder_mm(frame.t)) is not None:
                frame = replace(frame, encoder_mm=travel_mm)
            self.frame = frame
            self._act(self.line.step(frame, time.monotonic, self._reports()))
        else:
            self._act(self.line.idle(began, self._reports()))
        self.tally.add_turn(began, time.monotonic(), frame)

    def _reports(self) -> Reports:
        return self.link.take_reports() if self.link else None

    def _act(self, step: Step) -> None:
        if self.link:
            self.link.serve(step.pulses, self.line.faults)
        self._publish(step)

    def _publish(self, step: Step) -> None:
        faults = self.line.faults
        faults.follow("reporting", [self.journal.warning, self.page.warning, self.mqtt.warning])
        if step.faults is not faults.active:
            step = replace(step, faults=faults.active)
        sinks: list[Sink] = [self.fault_file, self.journal, self.tally, self.page, *self.sinks]
        for sink in sinks:
            sink.take(step)

    def _see_out(self, stopping: Callable[[], bool]) -> None:
        """After a recording, the parts still on the belt go on to their gates."""
        self._act(self.line.finish(self._reports()))
        while self.link and self.link.busy and not stopping():
            time.sleep(LONGEST_TURN_S)
            self._act(Step())
        self._act(self.line.finish(self._reports()))

    def _expect_a_kill(self) -> None:
        self.fault_file.if_killed = after_a_kill(self.setup.sorter) if self.link else []

    def _make(self, change: Change) -> None:
        config, setup = change.config, change.setup
        if change.relearn:
            self._act(self.line.relearn(setup.geometry, config.segmentation, linked=bool(self.link)))
        self.line.model = setup.model
        self.line.router.use(setup.sorter)
        self.journal.use(config.recipe, setup.calibration)
        self.config, self.setup = config, setup
        self._expect_a_kill()
        change.made.set()


class LagAlarm:
    """Names the cause when a machine that cannot keep up would show only as a rise in rejects."""

    def __init__(self, faults: FaultBoard) -> None:
        self._faults = faults
        self._due_t = self._balance = 0.0

    def take(self, step: Step) -> None:
        now = time.monotonic()
        if frame := step.frame:
            self._balance += 1 if frame.dropped or now - frame.t > STALE_S else -1
        if now >= self._due_t:
            self._faults.follow("lag", [FALLING_BEHIND] if self._due_t and self._balance > 0 else [])
            self._due_t, self._balance = now + LAG_WINDOW_S, 0


class FrameSizeKeeper:
    """Stores the camera's frame size once, so that another size is refused and misplaces no gate."""

    def __init__(self, config: Config) -> None:
        self._config, self._kept = config, False

    def take(self, step: Step) -> None:
        if (frame := step.frame) and not self._kept:
            self._kept = True
            threading.Thread(target=self.keep, args=frame.image.shape[1::-1], name="frame size").start()

    def keep(self, width: int, height: int) -> None:
        folder, offset = self._config.calibration_dir, self._config.camera.sensor_offset
        with suppress(OSError):  # the journal tells of a disk that fails
            if (stored := load_calibration(folder)).frame_size is None:
                save_calibration(folder, stored.but(frame_size=(width, height), sensor_offset=offset))
