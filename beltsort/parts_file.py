"""Parts files: a line of JSON for each part."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from edge.parts import PartRecord, SortedPart
from models.base.errors import BeltsortError


class PartsFile:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("w", encoding="utf-8", buffering=1)

    def add(self, parts: Iterable[SortedPart]) -> None:
        for part in parts:
            self._file.write(json.dumps(asdict(part.record), ensure_ascii=False) + "\n")

    def close(self) -> None:
        self._file.close()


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
