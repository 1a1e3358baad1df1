"""Defects that a user has marked: boxes in a CSV file, or in VOC or YOLO files beside the photos."""

import csv
import hashlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from models.base.attic import Attic
from models.base.errors import BeltsortError
from models.base.files import Bundle, load_bundle, save_bundle
from models.base.pictures import read_picture
from models.parts import View

COLUMNS = ("file", "kind", "x", "y", "w", "h")
STORED = ("marked part", 1)


@dataclass(frozen=True)
class Mark:
    kind: str
    box: tuple[float, ...]
    """x, y, width, height in pixels."""


SOMEWHERE = Mark("", (0, 0, 0, 0))
"""The one mark of a part that is known to be bad, with no box to say where."""


def holds(box: Sequence[float], inner: Sequence[float]) -> bool:
    """Whether the centre of `inner` lies in `box`."""
    return all(abs(inner[i] + inner[i + 2] / 2 - box[i] - box[i + 2] / 2) <= box[i + 2] / 2 for i in (0, 1))


def read_marks(folder: Path, photos: Sequence[Path]) -> dict[Path, list[Mark]]:
    """The marks of each photo in the folder. One with no box is good."""
    files = [path for path in sorted(folder.rglob("*")) if not path.name.startswith(".")]
    tables = [path for path in files if path.name.casefold() == "defects.csv"]
    beside = {str(path).casefold(): path for path in files}
    marks: dict[Path, list[Mark]] = {photo: [] for photo in photos}
    for table in tables:
        for photo, mark in _read_table(table, photos):
            marks[photo].append(mark)
    for photo in [] if tables else photos:
        if voc := beside.get(str(photo.with_suffix(".xml")).casefold()):
            marks[photo] = _read_voc(voc)
    if not any(marks.values()) and any(path.suffix.lower() == ".txt" for path in files):
        boxed = _read_yolo(folder)
        marks = {photo: boxed[photo] for photo in photos}
    if not any(marks.values()):
        raise BeltsortError(
            f"There are no photos with marked defects in {folder}.",
            f"Put a defects.csv of {','.join(COLUMNS)} beside the photos, or VOC or YOLO files.",
        )
    return marks


def _mark(kind: str, box: Sequence[float]) -> Mark:
    if not kind.strip() or not all(abs(value) < 1e6 for value in box) or min(box[2:]) <= 0:
        raise ValueError("it needs a kind, and a width and height above 0")
    return Mark(kind.strip().casefold(), tuple(box))


def _read_table(table: Path, photos: Sequence[Path]) -> Iterator[tuple[Path, Mark]]:
    content = table.read_bytes()
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise BeltsortError(f"{table} is not UTF-8 text.", "Save it as CSV UTF-8.") from error
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    by_name = {str(photo).casefold(): photo for photo in photos}
    try:
        header = [name.strip().casefold() for name in next(rows, [])]
        if missing := [name for name in COLUMNS if name not in header]:
            raise ValueError(f"there is no column `{missing[0]}`")
        for row in (row for row in rows if "".join(row).strip()):
            if len(row) < len(header):
                raise ValueError("it has too few columns")
            name, kind, *box = (row[header.index(column)].strip() for column in COLUMNS)
            photo = by_name.get(str(table.parent / name.replace("\\", "/")).casefold())
            if photo is None:
                raise ValueError(f"there is no photo {name!r} beside it")
            yield photo, _mark(kind, [float(value.replace(",", ".")) for value in box])
    except (ValueError, csv.Error) as error:
        raise BeltsortError(
            f"{table}, line {max(rows.line_num, 1)}: {error}.",
            f"Write {','.join(COLUMNS)} on the first line, then a line for each defect, in pixels.",
        ) from error


def _read_voc(path: Path) -> list[Mark]:
    marks = []
    try:
        for each in ElementTree.parse(path).iter("object"):
            left, top, right, bottom = (
                float(each.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")
            )
            marks.append(_mark(each.findtext("name", ""), (left, top, right - left, bottom - top)))
    except (ElementTree.ParseError, ValueError) as error:
        raise BeltsortError(f"{path} is not a VOC file of boxes: {error}.", "Save it again.") from error
    return marks


def _read_yolo(folder: Path) -> dict[Path, list[Mark]]:
    from models.detectors.dataset import read_dataset

    names, photos = read_dataset(folder)
    marks = {}
    for photo in photos:
        boxes = photo.boxes * (read_picture(photo.path).shape[1::-1] * 2)
        boxes[:, 2:] -= boxes[:, :2]
        marks[photo.path] = [
            Mark(names[kind].casefold(), tuple(box))
            for kind, box in zip(photo.classes, boxes.tolist(), strict=True)
        ]
    return marks


def store_marked(folder: Path, view: View, marks: Sequence[Mark], attic: Attic) -> None:
    """Keeps a part for `train`. Marking the same photo again replaces its boxes."""
    left, top = view.origin
    boxes = [[mark.kind, mark.box[0] - left, mark.box[1] - top, *mark.box[2:]] for mark in marks]
    bundle = Bundle({"mm_per_px": view.mm_per_px, "marks": boxes}, {"image": view.image, "mask": view.mask})
    file = folder / f"{hashlib.sha256(view.image.tobytes()).hexdigest()[:12]}.npz"
    attic.keep_copy(file)
    save_bundle(file, bundle, *STORED)


def load_marked(path: Path) -> tuple[View, list[Mark]]:
    bundle = load_bundle(path, *STORED)
    view = View(bundle.arrays["image"], bundle.arrays["mask"], bundle.meta["mm_per_px"])
    return view, [Mark(kind, tuple(box)) if kind else SOMEWHERE for kind, *box in bundle.meta["marks"]]
