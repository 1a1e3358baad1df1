"""A real libmodbus unit, on a pty or on a port of the loopback interface."""

import fcntl
import functools
import os
import subprocess
import tty
from pathlib import Path

from tests.sorter_rig.board import BUILD, HERE, build


@functools.cache
def _program() -> Path:
    build("gcc", "-O2", "-I/usr/include/modbus", HERE / "modbus_unit.c", "-lmodbus", "-omodbus_unit")
    return Path(BUILD.name, "modbus_unit")


class ModbusUnit:
    def __init__(self, tcp: bool, mute_every: int = 0) -> None:
        self._ends = far_end, near_end = os.openpty()
        tty.setraw(near_end)
        command = [str(_program()), "tcp" if tcp else str(far_end), str(mute_every)]
        self._unit = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, pass_fds=[far_end])
        assert self._unit.stdout
        fcntl.fcntl(self._unit.stdout, fcntl.F_SETPIPE_SZ, 1 << 20)  # read only at the end
        tcp_port = int(self._unit.stdout.readline())
        self.port = f"tcp://127.0.0.1:{tcp_port}" if tcp else os.ttyname(near_end)
        self.edges: list[tuple[float, int, bool]] = []
        """Time, coil and level; filled in when it is closed."""

    def __enter__(self) -> ModbusUnit:
        return self

    def __exit__(self, *_: object) -> None:
        self._unit.kill()
        lines = self._unit.communicate()[0].splitlines()
        self.edges = [(float(t), int(coil), level == "1") for t, coil, level in map(str.split, lines)]
        for end in self._ends:
            os.close(end)
