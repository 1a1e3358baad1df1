"""`beltsort run` in the background, for tests."""

import json
import math
import subprocess
import sys
import time

from beltsort.service.client import NotRunning, ask

PATIENCE_S = 120
SLOW_GATE = {
    "name": "first",
    "takes": ["screw", "coin", "reject"],
    "distance_mm": 300,
    "pulse_ms": 5000,
    "lead_ms": 0,
    "open": "ON\n",
    "close": "OFF\n",
}


def is_open(sorter):
    return any(opening.end == math.inf for opening in sorter.openings)


def until(condition):
    """Waits for a true value, and returns it."""
    give_up_t = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < give_up_t, "it never happened"
        time.sleep(0.05)
    return value


class RunningLine:
    def __init__(self, folder, *arguments):
        self.folder = folder
        with (folder / "log").open("w") as log:
            command = [sys.executable, "-m", "beltsort", "run", *(arguments or ["--parts", "parts.jsonl"])]
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def parts(self):
        return list(map(json.loads, (self.folder / "parts.jsonl").read_text().split("\n")[:-1]))

    def ask(self, command, **arguments):
        return ask(self.folder / "data", command, **arguments)

    def status_when(self, condition):
        def look():
            assert self.process.poll() is None, self.log
            try:
                status = self.ask("status")
            except NotRunning:
                return None
            return condition(status) and status

        return until(look)

    def in_state(self, state):
        return self.status_when(lambda status: status["state"] == state)

    def showing(self, fault):
        return self.status_when(lambda status: fault in [each["name"] for each in status["faults"]])

    def goes_on(self):
        parts = self.ask("status")["parts"]
        return self.status_when(lambda status: status["parts"] > parts + 1)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0, self.log
        assert "Traceback" not in self.log, self.log
