"""A module of ours in a process of its own, and the private socket between it and its parent.

No signal to the whole service reaches a child. It ends when its parent closes the socket, or dies.
"""

import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

PACKET_BYTES = 1 << 17
MORE, LAST = b"+", b"."
STOP_PATIENCE_S = REST_S = 3.0
NICENESS = 10
SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP

log = logging.getLogger(__name__)


class Channel:
    """Either end of the socket. Values of one packet go whole or not at all."""

    def __init__(self, end: socket.socket) -> None:
        self.ended = False
        """The other end has closed, or gone."""
        self._end = end
        self._begun = b""

    def fileno(self) -> int:
        return self._end.fileno()

    def send(self, value: object, *, wait: bool = False) -> bool:
        """False if the other end has gone; or, unless we `wait`, has stalled."""
        content = pickle.dumps(value)
        try:
            for start in range(0, len(content), PACKET_BYTES):
                mark = MORE if start + PACKET_BYTES < len(content) else LAST
                flags = 0 if wait or start else socket.MSG_DONTWAIT
                self._end.send(mark + content[start : start + PACKET_BYTES], flags)
        except OSError:
            return False
        return True

    def receive(self, *, wait: bool = False) -> Iterator[Any]:
        """The values that have come; or, if we `wait`, all until the end."""
        while not self.ended:
            try:
                packet = self._end.recv(PACKET_BYTES + 1, 0 if wait else socket.MSG_DONTWAIT)
            except BlockingIOError:
                return
            except ConnectionError:
                packet = b""
            self.ended = not packet
            self._begun += packet[1:]
            if packet.startswith(LAST):
                content, self._begun = self._begun, b""
                yield pickle.loads(content)


def parent() -> Channel:
    """The child's end. Its first value is what the child was started with."""
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    return Channel(socket.socket(fileno=int(sys.argv[1])))


class Child(Channel):
    """The parent's end."""

    def __init__(
        self, module: str, first: object, descriptors: Sequence[int] = (), spare_cores: int | None = None
    ) -> None:
        """With `spare_cores`, it gives way to the line. Without, it survives a kill of our process group."""
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        super().__init__(ours)
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(spare_cores or 1))
        handed = theirs.fileno(), *descriptors
        usual = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # the child inherits this
        try:
            self._process = subprocess.Popen(
                # -P: in the user's folder, `models` may be something else.
                [sys.executable, "-P", "-m", module, *map(str, handed)],
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=handed,
                env=os.environ | threads,
                start_new_session=not spare_cores,
            )
        except OSError:
            ours.close()
            raise
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, usual)
            theirs.close()
        if spare_cores:
            _give_way(self._process.pid)
        self.send(first, wait=True)

    def stop(self, patience_s: float = STOP_PATIENCE_S) -> None:
        """Returns once it has ended. What it sent last can still be received."""
        with suppress(OSError):
            self._end.shutdown(socket.SHUT_WR)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience_s)
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.stop(0)
        self._end.close()


class BackgroundChild:
    """A child that gives way to the line, and may be run again each time that it has ended."""

    def __init__(self, module: str, spare_cores: int = 1) -> None:
        self.answer: Any = None
        """The latest that it sent."""
        self._module, self._spare_cores = module, spare_cores
        self._child: Child | None = None
        self._latest: object = None
        self._stopped = False
        self._lock = threading.Lock()

    def tell(self, value: object) -> None:
        """Now if it runs, and first thing whenever it starts."""
        with self._lock:
            self._latest = value
            if self._child:
                self._child.send(value, wait=True)

    def run(self, descriptors: Sequence[int] = ()) -> None:
        """Returns when the process has ended. It needs a thread to itself."""
        with self._lock:
            if self._stopped:
                return
            child = self._child = Child(self._module, self._latest, descriptors, self._spare_cores)
        for answer in child.receive(wait=True):
            self.answer = answer
        with self._lock:
            self._child = None
            child.close()

    def run_and_rest(self, closing: threading.Event, descriptors: Sequence[int] = ()) -> None:
        """For a loop that keeps it running: a child that cannot start must not take a core."""
        try:
            self.run(descriptors)
        except OSError as error:
            log.warning("A process beside the line did not start: %s", error)
        closing.wait(REST_S)

    def stop(self) -> None:
        """It is sent None, by which it can tell this from its parent's death."""
        with self._lock:
            self._stopped = True
            if child := self._child:
                child.send(None)
        if child:
            child.stop()


def _give_way(pid: int) -> None:
    """It never takes a core from the line on waking, and if memory runs out, it goes first."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, NICENESS)
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
        os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))
