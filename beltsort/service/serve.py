"""`run`: opens all that a line needs, runs it, and closes it again in the opposite order."""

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
from beltsort.service.commands import StationCommands
from beltsort.service.control import serve_commands
from beltsort.service.readiness import runnable_setup
from beltsort.service.remote import FAULTS_FILE, claim_line
from beltsort.service.station import Station, Watcher
from beltsort.service.systemd import live_gates_noted, notify
from beltsort.service.watchers import FrameSizeKeeper, LagAlarm, PartsWriter, Watchdog
from beltsort.web.page import Page
from beltsort.wiring import build_line, open_source
from edge.cameras.camera import Camera
from edge.cameras.capture import Capture
from edge.cameras.paced import Paced
from edge.cameras.sources import is_live
from edge.faults import Fault, FaultBoard
from edge.journal.store import last_part_id
from edge.journal.writer import Journal
from edge.sorter.link import SorterLink
from edge.sorter.settings import SorterSettings
from models.base.errors import BeltsortError

log = logging.getLogger(__name__)
CONNECT_PATIENCE_S = 35.0
SWITCH_INTERVAL_S = 0.0005
"""The longest that another thread keeps the interpreter from the loop. Python's default is 5 ms."""


def serve(
    config: Config,
    camera: Camera | None = None,
    watchers: Sequence[Watcher] = (),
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
        station = _open_station(opened, config, live, watchers, virtual)
        commands = StationCommands(station)
        _open_socket(opened, station, commands)
        if parts_file:
            writer = PartsWriter(parts_file, station.line.faults)
            station.watchers.append(opened.enter_context(closing(writer)))
        if live and config.sorter.gates:
            station.watchers.append(FrameSizeKeeper(config))
        station.watchers += [Watchdog(commands.status), lambda frame, step: signals.obey_hangup(commands)]
        station.watchers.append(LagAlarm(station.line.faults))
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
    opened: ExitStack, config: Config, live: bool, watchers: Sequence[Watcher], virtual: SorterSettings | None
) -> Station:
    setup = runnable_setup(config)
    opened.enter_context(claim_line(config.data_dir))
    link = None
    if config.sorter.port and (config.sorter.gates or config.sorter.encoder_mm_per_count):
        opened.enter_context(live_gates_noted(virtual or config.sorter))
        link = opened.enter_context(SorterLink(virtual or setup.sorter))
    faults = FaultBoard(config.data_dir / FAULTS_FILE)
    line = build_line(config, setup, faults=faults, first_id=last_part_id(config.journal_dir) + 1, live=live)
    page = opened.enter_context(closing(Page(config)))  # outlasts the journal, to publish its last records
    journal = opened.enter_context(closing(Journal(config.journal_dir, config.journal)))
    journal.use(config.recipe, setup.calibration)
    return Station(config, setup, line, link, journal, page, list(watchers))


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
        config.camera.source,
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

    def note(self, number: int, frame: object) -> None:
        if number == signal.SIGHUP:
            self._hung_up = True
        else:
            self.stopping = True

    def obey_hangup(self, commands: StationCommands) -> None:
        def reload() -> None:
            with suppress(BeltsortError, OSError):  # it shows as a warning
                commands.reload()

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
