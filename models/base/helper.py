"""Uses a library that is built for the system's Python alone, by keeping one object in a process of that."""

import fcntl
import inspect
import os
import signal
import socket
import struct
import subprocess
import threading
import weakref
from contextlib import suppress
from typing import Any

from models.base import helper_process
from models.base.errors import BeltsortError

START_S = 60.0
"""For a cold import from an SD card."""
EXIT_S = 1.0


def system_python() -> str:
    return os.environ.get("BELTSORT_SYSTEM_PYTHON") or "/usr/bin/python3"


class LibraryError(Exception):
    """What a method raised over there. The helper goes on."""

    def __init__(self, kind: str, text: str) -> None:
        super().__init__(text or kind)
        self.kind = kind


class Helper:
    """An object of the class `served`, whose constructor imports `library`.

    The class's file must run on Python 3.10, and import nothing of beltsort. Arguments and results are what
    JSON holds, and arrays. The process ends with this object, and with this process however that ends.
    """

    def __init__(self, served: type, python: str, library: str, how_to_install: str) -> None:
        self._library = library
        self._turn = threading.Lock()
        self._link, far_end = socket.socketpair()
        lifeline, held = os.pipe()
        script = [inspect.getfile(served), served.__name__]
        try:
            self._process = subprocess.Popen(
                [python, helper_process.__file__, str(far_end.fileno()), *script],
                stdin=lifeline,
                stdout=2,  # our own output may be JSON
                pass_fds=[far_end.fileno()],
                start_new_session=True,  # Ctrl-C is for us, to close the device in good order
            )
        except OSError as error:
            self._link.close()
            os.close(held)
            raise BeltsortError(
                f"{library} is to run in {python}, which did not start: {error.strerror}.",
                f"Install python3, or set BELTSORT_SYSTEM_PYTHON to the Python that has {library}.",
            ) from error
        else:
            _kill_on_hang_up(lifeline, self._process.pid)
        finally:
            far_end.close()
            os.close(lifeline)
        self._stop = weakref.finalize(self, _stop, self._process, self._link, held)
        try:
            self.call("__init__", within_s=START_S)
        except LibraryError as error:
            self.close()
            raise BeltsortError(f"{library} did not load in {python}: {error}.", how_to_install) from error

    def call(self, method: str, *arguments: Any, within_s: float) -> Any:
        """Raises LibraryError; or BeltsortError once the process has died or hung, and is of no more use."""
        with self._turn:
            try:
                # Python's own timeout would make the socket hand a frame over in small pieces.
                timeval = struct.pack("ll", *divmod(max(1, round(within_s * 1e6)), 1_000_000))
                for direction in socket.SO_SNDTIMEO, socket.SO_RCVTIMEO:
                    self._link.setsockopt(socket.SOL_SOCKET, direction, timeval)
                helper_process.send(self._link, [method, arguments])
                answer = helper_process.receive(self._link)
            except BlockingIOError as error:
                raise self._failed(f"gave no answer for {within_s:g} s") from error
            except (EOFError, OSError) as error:
                raise self._failed(self._ending()) from error
            except BaseException:  # a late answer would be taken for that of the next call
                self.close()
                raise
        if "error" in answer:
            raise LibraryError(*answer["error"])
        return answer["result"]

    def close(self) -> None:
        self._stop()

    def _ending(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_S)
        status = self._process.returncode or 0
        return f"has ended ({signal.strsignal(-status) if status < 0 else f'status {status}'})"

    def _failed(self, how: str) -> BeltsortError:
        self.close()
        return BeltsortError(
            f"The process that runs {self._library} {how}.",
            "Its own messages, if any, are above. Check the device, its driver and the free memory.",
        )


def _kill_on_hang_up(pipe: int, pid: int) -> None:
    """The kernel does it when the pipe's other end closes, so it reaches a process that is stuck in a driver.

    PR_SET_PDEATHSIG would not do: it fires when the thread that started the process ends.
    """
    fcntl.fcntl(pipe, fcntl.F_SETOWN, pid)
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _stop(process: subprocess.Popen[bytes], link: socket.socket, held: int) -> None:
    process.kill()
    link.close()
    os.close(held)
    with suppress(subprocess.TimeoutExpired):
        process.wait(EXIT_S)
