"""Keeps latched faults on disk, so that they outlast the process."""

import json
import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from edge.faults import Fault
from edge.parts import Step
from models.base.files import check_version, write_atomic

FORMAT_VERSION = 1
FILE_NAME = "faults.json"
log = logging.getLogger(__name__)


class FaultFile:
    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / FILE_NAME
        self.latched = _read(self.path) if self.path.exists() else []
        self.if_killed: list[Fault] = []
        """Stored beside the active faults, so that the next start finds them unless they are withdrawn."""
        self._writer = ThreadPoolExecutor(1, "faults")
        self._active: tuple[Fault, ...] = ()
        self._unwritten = False

    def take(self, step: Step) -> None:
        retry = self._unwritten and step.faults != self._active
        self._active = step.faults
        if self._changes_to(step.faults) or retry:
            self._writer.submit(self._write, self.latched)

    def store(self, active: Iterable[Fault]) -> None:
        """It waits for the disk."""
        if self._changes_to(active) or self._unwritten:
            self._writer.submit(self._write, self.latched).result()

    def close(self) -> None:
        self._writer.shutdown()

    def _changes_to(self, active: Iterable[Fault]) -> bool:
        before = self.latched
        self.latched = list({f.name: f for f in (*self.if_killed, *active) if f.latches}.values())
        return self.latched != before

    def _write(self, latched: list[Fault]) -> None:
        content = {"version": FORMAT_VERSION, "latched": [asdict(fault) for fault in latched]}
        try:
            write_atomic(self.path, json.dumps(content, indent=2).encode())
            self._unwritten = False
        except OSError as error:  # a full disk must not take the line down with it
            log.warning("Latched faults will not outlast a restart: %s", error)
            self._unwritten = True


def _read(file: Path) -> list[Fault]:
    try:
        content = json.loads(file.read_bytes())
        check_version(file, content["version"], FORMAT_VERSION)
        return [Fault(**fields) for fields in content["latched"]]
    except ValueError, KeyError, TypeError:
        cause = f"{file} is damaged, so a latched fault may have been lost."
        return [Fault("faults_unreadable", cause, "Look over the line, then: beltsort reset", latches=True)]
