"""Typed lines, read between frames."""

import os
import select


class Keyboard:
    """Reads the descriptor itself, since lines in the buffer of `sys.stdin` are hidden from `select`."""

    def __init__(self) -> None:
        self._typed = b""

    def line(self, *, wait: bool = False) -> str | None:
        """None if no whole line has come. Raises EOFError when none can."""
        while b"\n" not in self._typed and select.select([0], [], [], None if wait else 0)[0]:
            if not (more := os.read(0, 4096)) and not self._typed:
                raise EOFError
            self._typed += more or b"\n"
        if b"\n" not in self._typed:
            return None
        line, _, self._typed = self._typed.partition(b"\n")
        return line.decode(errors="replace").strip().lower()
