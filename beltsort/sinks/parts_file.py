"""Parts files: a line of JSON for each part."""

import json
import queue
import threading
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from beltsort.outputs import RUN_PARTS, is_stream, sign
from edge.faults import Fault, FaultBoard
from edge.parts import PartRecord, SortedPart, Step
from models.base.errors import BeltsortError
from models.base.files import naming

LONGEST_LINE_BYTES = 1_000_000
MOST_WAITING = 50_000
CLOSING_PATIENCE_S = 10.0


class PartsFile:
    def __init__(self, path: Path, *, append: bool = False) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if append and not is_stream(path) and path.exists():
            _drop_torn_line(path)
        self._path, self._file = path, path.open("a" if append else "w", encoding="utf-8", buffering=1)

    def take(self, step: Step) -> None:
        for part in step.parts:
            with naming(self._path):
                self._file.write(json.dumps(asdict(part.record), ensure_ascii=False) + "\n")

    def close(self) -> None:
        with naming(self._path):
            self._file.close()


def _drop_torn_line(path: Path) -> None:
    """Left by a power cut. The next record would run on from it, and be lost too."""
    with path.open("r+b") as file:
        start = file.seek(max(path.stat().st_size - LONGEST_LINE_BYTES, 0))
        whole, newline, tail = file.read().rpartition(b"\n")
        if tail.rstrip().endswith(b"}") and tail.count(b"{") == tail.count(b"}"):
            file.write(b"\n")  # an editor left it so
        elif newline or not start:
            file.truncate(start + len(whole + newline))


class BackgroundPartsFile:
    """Writes from a thread, so that a slow disk or a pipe that no one reads cannot hold up a gate."""

    def __init__(self, path: Path, faults: FaultBoard) -> None:
        self._path, self._file, self._faults = path, PartsFile(path, append=True), faults
        if not is_stream(path):
            sign(path, RUN_PARTS)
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
