"""A process beside the line, with an interpreter lock of its own and a lower priority.

Its parent writes it values on standard input, and None to stop it. It answers on standard output. If the
parent dies, its input ends, and so does it.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

STOP_PATIENCE_S = 3.0
NICENESS = 10


class Child:
    """The parent's end."""

    def __init__(self, module: str, threads: int = 1) -> None:
        self.answer: Any = None
        self._module = module
        self._environment = {
            "PYTHONSAFEPATH": "1",
            "OMP_NUM_THREADS": str(threads),
            "OPENBLAS_NUM_THREADS": str(threads),
        }
        self._process: subprocess.Popen[bytes] | None = None
        self._latest: object = None
        self._stopped = False
        self._lock = threading.Lock()

    def tell(self, value: object) -> None:
        """Now if it runs, and first thing whenever it starts."""
        with self._lock:
            self._latest = value
            self._send(value)

    def run(self, descriptors: Sequence[int] = ()) -> None:
        """Returns when the process has ended. It needs a thread to itself."""
        # The child inherits this: Ctrl-C and systemd signal everyone, but only the line may act on it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        with self._lock:
            if self._stopped:
                return
            process = self._process = subprocess.Popen(
                [sys.executable, "-m", self._module, *map(str, descriptors)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=descriptors,
                env={**os.environ, **self._environment},
            )
            _give_way(process.pid)
            self._send(self._latest)
        with suppress(BrokenPipeError), process:
            for answer in _values(process.stdout):
                self.answer = answer
            with self._lock:
                self._process = None

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            process = self._process
            self._send(None)
        if process:
            try:
                process.wait(STOP_PATIENCE_S)
            except subprocess.TimeoutExpired:
                process.kill()

    def _send(self, value: object) -> None:
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.write(pickle.dumps(value))
                self._process.stdin.flush()


class Parent:
    """The child's end."""

    def __init__(self) -> None:
        logging.basicConfig(level=logging.WARNING, format="%(message)s")
        self.values = _values(sys.stdin.buffer)
        self._answers = os.dup(1)
        os.dup2(2, 1)
        self._latest: object = None

    def answer(self, value: object) -> None:
        if value != self._latest:
            self._latest = value
            with suppress(BrokenPipeError):
                os.write(self._answers, pickle.dumps(value))


def _values(stream: Any) -> Iterator[Any]:
    with suppress(EOFError):
        while True:
            yield pickle.load(stream)


def _give_way(pid: int) -> None:
    """It never takes a core from the line on waking, and if memory runs out, it goes first."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, NICENESS)
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
        os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))
