"""`run`: opens all that it needs, and closes it again in the opposite order."""

import gc
import logging
import math
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from beltsort.config import Config
from beltsort.service.api import StationCommands, serve_commands
from beltsort.service.client import claim_line
from beltsort.service.mqtt import Mqtt
from beltsort.service.page import Page
from beltsort.service.readiness import runnable_setup
from beltsort.service.station import FrameSizeKeeper, LagAlarm, Station
from beltsort.service.status import headline
from beltsort.service.systemd import Watchdog, live_gates_noted, notify
from beltsort.sinks.fault_file import FaultFile
from beltsort.sinks.parts_file import BackgroundPartsFile
from beltsort.wiring import build_line, open_source
from edge.cameras.camera import Camera
from edge.cameras.capture import Capture, Paced
from edge.cameras.sources import is_live, kind_of
from edge.faults import Fault, FaultBoard
from edge.journal.store import last_part_id
from edge.journal.writer import Journal
from edge.parts import Sink, Step
from edge.sorter.link import SorterLink
from edge.sorter.settings import SorterSettings
from models.base.errors import BeltsortError, without_passwords

log = logging.getLogger(__name__)
CONNECT_PATIENCE_S = 35.0
SWITCH_INTERVAL_S = 0.0005
"""The longest that another thread keeps the interpreter from the loop. Python's default is 5 ms."""


def serve(
    config: Config,
    camera: Camera | None = None,
    sinks: Sequence[Sink] = (),
    parts_file: Path | None = None,
    on_ready: Callable[[str | None], object] = lambda page_url: None,
    virtual: SorterSettings | None = None,
) -> dict[str, Any]:
    """Runs on the main thread until the source ends or a signal stops it, and returns the last status.

    A `camera` takes the place of the configured source. It must pace itself, on `time.monotonic()`.
    Likewise, a `virtual` sorter's settings take the place of the configured port.
    """
    live = camera is None and is_live(config.camera.source)
    with ExitStack() as opened:
        signals = opened.enter_context(_signals())
        station = _open_station(opened, config, live, sinks, virtual)
        commands = StationCommands(station)
        _open_socket(opened, station, commands)
        faults = station.line.faults
        if parts_file:
            station.sinks.append(opened.enter_context(closing(BackgroundPartsFile(parts_file, faults))))
        if live and config.sorter.gates:
            station.sinks.append(FrameSizeKeeper(config))
        signals.reload = commands.reload
        station.sinks += [Watchdog(lambda: headline(commands.status())), signals, LagAlarm(faults)]
        opened.enter_context(_loop_first())
        if station.link and not live:
            station.link.wait_connected(CONNECT_PATIENCE_S)  # a recording can wait, and so lose no part
        _announce(station)
        on_ready(station.page.url)
        with closing(_capture(config, camera, live)) as capture:
            station.run(capture, lambda: signals.stopping)
            notify("STOPPING=1")
        return commands.status()


def _capture(config: Config, camera: Camera | None, live: bool) -> Capture:
    if not live:
        return Capture(lambda: camera or Paced(open_source(config)), live=False)
    timeout_s = max(config.camera.timeout_s, 3 / (config.camera.fps or math.inf))
    return Capture(lambda: open_source(config), live=True, timeout_s=timeout_s)


def _open_station(
    opened: ExitStack, config: Config, live: bool, sinks: Sequence[Sink], virtual: SorterSettings | None
) -> Station:
    setup = runnable_setup(config)
    opened.enter_context(claim_line(config.data_dir))
    link = None
    if config.sorter.port and (config.sorter.gates or config.sorter.encoder_mm_per_count):
        opened.enter_context(live_gates_noted(virtual or config.sorter))
        link = opened.enter_context(SorterLink(virtual or setup.sorter))
    fault_file = opened.enter_context(closing(FaultFile(config.data_dir)))
    first_id = last_part_id(config.journal_dir) + 1
    noisy = live or kind_of(config.camera.source) == "sim"
    line = build_line(config, setup, faults=FaultBoard(fault_file.latched), first_id=first_id, live=noisy)
    mqtt = opened.enter_context(closing(Mqtt(config)))  # outlasts the journal, to publish its last records
    page = opened.enter_context(closing(Page(config, line)))
    journal = opened.enter_context(closing(Journal(config.journal_dir, config.journal)))
    journal.use(config.recipe, setup.calibration)
    return Station(config, setup, line, link, fault_file, journal, page, mqtt, list(sinks))


def _open_socket(opened: ExitStack, station: Station, commands: StationCommands) -> None:
    data_dir = station.config.data_dir
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        opened.enter_context(serve_commands(data_dir, commands.by_name()))
    except OSError as error:
        cause = f"`status`, `reset`, `recipe` and the page cannot reach the line through {data_dir}: {error}."
        remedy = "Give data_dir a writable Linux file system, then restart. Sorting goes on meanwhile."
        station.line.faults.report(Fault("socket_down", cause, remedy, warning=True))


def _announce(station: Station) -> None:
    config, model = station.config, station.setup.model
    log.info(
        "Source %s, recipe %s, model %s.",
        without_passwords(config.camera.source),
        config.recipe,
        model.name if model else "none",
    )
    if not config.sorter.gates:
        log.info("There are no gates, so the line only counts parts.")
    if station.page.url:
        log.info("The page is at %s", station.page.url)


@contextmanager
def _loop_first() -> Iterator[None]:
    """Keeps the interpreter's own pauses short, and spinning BLAS threads off the other core."""
    usual_s = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    gc.freeze()  # or each full collection would walk all that the imports made
    try:
        with threadpool_limits(1):
            yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(usual_s)


class _Signals:
    """A handler can cut in anywhere, so it only leaves a note."""

    def __init__(self) -> None:
        self.stopping = self._hung_up = False
        self.reload: Callable[[], object] = lambda: None

    def note(self, number: int, frame: object) -> None:
        if number == signal.SIGHUP:
            self._hung_up = True
        else:
            self.stopping = True

    def take(self, step: Step) -> None:
        def reload() -> None:
            with suppress(BeltsortError, OSError):  # it shows as a warning
                self.reload()

        if self._hung_up:
            self._hung_up = False
            threading.Thread(target=reload, name="reload").start()


@contextmanager
def _signals() -> Iterator[_Signals]:
    signals, numbers = _Signals(), (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    handlers = [signal.signal(number, signals.note) for number in numbers]
    mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)
    try:
        yield signals
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
