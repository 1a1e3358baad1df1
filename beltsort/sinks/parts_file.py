"""Parts files: a line of JSON for each part."""

import json
import queue
import threading
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from edge.faults import Fault, FaultBoard
from edge.parts import PartRecord, SortedPart, Step
from models.base.errors import BeltsortError

MOST_WAITING = 50_000
CLOSING_PATIENCE_S = 10.0


class PartsFile:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("w", encoding="utf-8", buffering=1)

    def take(self, step: Step) -> None:
        for part in step.parts:
            self._file.write(json.dumps(asdict(part.record), ensure_ascii=False) + "\n")

    def close(self) -> None:
        self._file.close()


class BackgroundPartsFile:
    """Writes from a thread, so that a slow disk or a pipe that no one reads cannot hold up a gate."""

    def __init__(self, path: Path, faults: FaultBoard) -> None:
        self._path, self._file, self._faults = path, PartsFile(path), faults
        self._waiting: queue.SimpleQueue[SortedPart | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, name="parts", daemon=True)
        self._thread.start()

    def take(self, step: Step) -> None:
        for part in step.parts:
            if self._waiting.qsize() < MOST_WAITING:
                self._waiting.put(SortedPart(part.record, views=()))
            else:
                self._warn("it takes records too slowly")

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(CLOSING_PATIENCE_S)

    def _write(self) -> None:
        while part := self._waiting.get():
            try:
                self._file.take(Step([part]))
            except OSError as error:
                self._warn(str(error))
        with suppress(OSError):  # it has been reported
            self._file.close()

    def _warn(self, why: str) -> None:
        cause = f"Records are missing from {self._path}: {why}."
        self._faults.report(Fault("parts_file_incomplete", cause, "The journal has them.", warning=True))


def read_parts(path: Path) -> list[PartRecord]:
    adapter, records = TypeAdapter(PartRecord), []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1):
        try:
            records += [adapter.validate_json(line)] if line.strip() else []
        except ValidationError as error:
            first = error.errors()[0]
            mistake = " ".join([*map(str, first["loc"]), first["msg"]])
            raise BeltsortError(
                f"{path}, line {number}, is not a part's record: {mistake}.",
                "Give a UTF-8 file that --parts wrote.",
            ) from error
    return records
