"""The taught samples: ordinary pictures under `<label>/<part>/` that people may move and delete."""

import hashlib
import io
import json
import logging
import os
import re
import shlex
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from models.base.attic import Attic
from models.base.errors import BeltsortError
from models.base.files import check_version, locked, write_atomic, write_together
from models.base.pictures import Picture, is_picture, list_pictures, natural_order
from models.base.progress import progress
from models.parts import Sample, View

BELTS_KEPT = 24
MAX_LABEL_BYTES = 100
HIDDEN = (".", "__MACOSX")

PNG_VERSION = 1
BELT_ALPHA = 128  # a viewer shows the part solid on a faded belt, and no editor discards the belt's pixels

log = logging.getLogger(__name__)


def check_label(text: str) -> str:
    """The label as it is stored. It names a folder, so it may not lead out of one."""
    label = unicodedata.normalize("NFC", text.strip())
    if label.casefold() == "reject":
        raise BeltsortError("`reject` is what gates call parts with no label.", "Choose another label.")
    fits = label.isprintable() and 0 < len(label.encode()) <= MAX_LABEL_BYTES
    if not fits or label.startswith(".") or re.search(r"[/\\]", label):
        raise BeltsortError(
            f"{text[:120]!r} cannot be a label.",
            f"Use 1 to {MAX_LABEL_BYTES} bytes of text with no slash and no dot in front, such as m6-nut.",
        )
    return label


def list_parts(folder: Path) -> dict[str, list[Path]]:
    """The pictures of each physical part: a sub-folder is one part, and so is a loose picture."""
    parts = {}
    for entry in _visible(folder):
        if entry.is_dir():
            parts[entry.name] = list_pictures(entry, deep=True)
        elif is_picture(entry):
            parts[entry.name] = [entry]
    return {name: paths for name, paths in parts.items() if paths}


def list_labelled(folder: Path) -> dict[str, dict[str, list[Path]]]:
    """The pictures in `folder/<label>/[<part>/]`, by label and part."""
    kinds = {entry.name: list_parts(entry) for entry in _visible(folder) if entry.is_dir()}
    return {unicodedata.normalize("NFC", label): parts for label, parts in kinds.items() if parts}


def _visible(folder: Path) -> list[Path]:
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted(
        (entry for entry in entries if not entry.name.startswith(HIDDEN)),
        key=lambda entry: natural_order(Path(entry.name)),
    )


class SampleStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.attic = Attic(folder.parent)
        self._belts = folder / ".belts"

    def add(self, label: str, views: Sequence[View], origin: str = "part") -> str:
        """Store one part, and give its name. The same pictures taught again replace their first copy."""
        label = self.spelt_as_stored(label)
        digest = hashlib.sha256(views[0].image.tobytes()).hexdigest()[:8]
        part = re.sub(r"\W+", "-", origin)[:40] + f"-{digest}"
        pictures = {
            self.folder / label / part / f"{n}.png": encode_view(view) for n, view in enumerate(views)
        }
        with locked(self.folder):
            for other in _visible(self.folder):
                if other.name != label and any((other / part).glob("*.png")):
                    raise BeltsortError(
                        f"The part {part} is taught as {other.name} already, so it cannot be {label} too.",
                        f"If {other.name} is wrong, run: beltsort samples relabel "
                        f"{shlex.join([other.name, label, part])}. Name no part, to move them all.",
                    )
            for path, content in pictures.items():
                if path.exists() and path.read_bytes() != content:
                    self.attic.keep_copy(path)
            write_together(pictures)
        return part

    def without_scale(self) -> list[Path]:
        """The pictures that were taught before the line had a scale."""
        unscaled = []
        for path in (path for parts in self.index().values() for paths in parts.values() for path in paths):
            with (
                suppress(OSError, KeyError, ValueError, SyntaxError),
                Image.open(path, formats=["PNG"]) as file,
            ):
                unscaled += [path] if json.loads(file.info["beltsort"])["mm_per_px"] is None else []
        return unscaled

    def give_scale(self, mm_per_px: float) -> None:
        with locked(self.folder):
            for path in self.without_scale():
                for view in _read_views([path]):
                    self.attic.keep_copy(path)
                    write_atomic(path, encode_view(replace(view, mm_per_px=mm_per_px)))

    def index(self, label: str | None = None) -> dict[str, dict[str, list[Path]]]:
        """The pictures of all kinds, or of one, by label and part."""
        return list_labelled(self.folder) if label is None else {label: list_parts(self._find(label))}

    def named(self, label: str, parts: Sequence[str]) -> list[str]:
        """The parts that these names, or their ends as a contact sheet shows them, stand for."""
        stored, found = {entry.name for entry in _visible(self._find(label))}, []
        for part in parts:
            matches = [part] if part in stored else [name for name in stored if name.endswith(part)]
            if len(matches) != 1 or not part:
                raise BeltsortError(
                    f"{part!r} names {len(matches)} parts of {label}.",
                    f"Name one of those that this lists: beltsort samples list {label}",
                )
            found += matches
        return list(dict.fromkeys(found))

    def read(self, label: str, part: str) -> Sample:
        path = self._find(label, part)
        paths = list_pictures(path, deep=True) if path.is_dir() else [path]
        return Sample(label, part, _read_views(paths))

    def load(self, label: str | None = None) -> list[Sample]:
        """All samples, or one kind's. A picture that cannot be used is named and left out."""
        kinds = self.index(label)
        parts = [(label, part, paths) for label, parts in kinds.items() for part, paths in parts.items()]
        samples = [
            Sample(label, part, _read_views(paths))
            for label, part, paths in progress(parts, "Reading samples")
        ]
        return [sample for sample in samples if sample.views]

    def changed_since(self, model_file: Path) -> bool:
        """Whether parts were taught, moved or removed after the model was written."""
        labels = [folder for folder in _visible(self.folder) if folder.is_dir()]
        if not labels or not model_file.exists():
            return bool(labels)
        return max(folder.stat().st_mtime for folder in [self.folder, *labels]) > model_file.stat().st_mtime

    def remove(self, label: str, part: str | None = None) -> None:
        self.attic.take(self._find(label, part))

    def relabel(self, label: str, new_label: str, part: str | None = None) -> None:
        """Move one part, or a whole kind, to another label."""
        source = self._find(label, part)
        recased = part is None and new_label.casefold() == label.casefold()
        target = self.folder / (check_label(new_label) if recased else self.spelt_as_stored(new_label))
        if target.name == label:
            return
        target.mkdir(exist_ok=True)
        for path in [source] if part else _visible(source):
            name = path.name
            while (target / name).exists():
                name = f"moved-{name}"
            path.rename(target / name)

    def spelt_as_stored(self, label: str) -> str:
        """Refuses `Nut` beside `nut`: it is a slip, and would split a kind in two."""
        label = check_label(label)
        for other in _visible(self.folder):
            if other.name != label and other.name.casefold() == label.casefold() and list_parts(other):
                raise BeltsortError(
                    f"`{label}` differs from the taught kind `{other.name}` only in letter case.",
                    f"Write `{other.name}`, or choose another label.",
                )
        return label

    def add_belt(self, picture: Picture, parts_mask: Picture, mm_per_px: float | None) -> None:
        """Keep a picture of the belt, on which detectors' training scenes are composed."""
        content = encode_view(View(picture, parts_mask, mm_per_px))
        write_atomic(self._belts / f"{hashlib.sha256(content).hexdigest()[:8]}.png", content)
        for old in sorted(list_pictures(self._belts), key=lambda path: path.stat().st_mtime)[:-BELTS_KEPT]:
            old.unlink(missing_ok=True)

    def belts(self) -> list[View]:
        """Recent pictures of the belt; each mask marks the parts that lay on it."""
        return _read_views(list_pictures(self._belts), need_part=False) if self._belts.is_dir() else []

    def _find(self, label: str, part: str | None = None) -> Path:
        kind = _entry(self.folder, label)
        return kind if part is None else _entry(kind, part)


def _entry(folder: Path, name: str) -> Path:
    """Only a plain, visible name is joined to the folder, so none can lead out of the store."""
    if name and "/" not in name and not name.startswith(HIDDEN) and os.path.lexists(folder / name):
        return folder / name
    for entry in _visible(folder):  # a Mac spells accents otherwise
        if unicodedata.normalize("NFC", entry.name) == name:
            return entry
    raise BeltsortError(
        f"There is no sample {name!r} in {folder}.", "See what is there: beltsort samples list"
    )


def _read_views(paths: Sequence[Path], need_part: bool = True) -> list[View]:
    views = []
    for path in paths:
        try:
            view = decode_view(path.read_bytes(), path)
        except BeltsortError as error:
            log.warning("Left out: %s %s", error.cause, error.remedy)
            continue
        if view.mask.any() or not need_part:
            views.append(view)
    return views


def encode_view(view: View) -> bytes:
    """One ordinary PNG, for samples and the journal's rejects. The mask is its alpha; the scale is text."""
    colours = view.image if view.image.ndim == 2 else view.image[..., ::-1]
    alpha = np.where(view.mask > 0, np.uint8(255), np.uint8(BELT_ALPHA))
    notes, content = PngInfo(), io.BytesIO()
    notes.add_text("beltsort", json.dumps({"version": PNG_VERSION, "mm_per_px": view.mm_per_px}))
    Image.fromarray(np.dstack([colours, alpha])).save(content, "PNG", pnginfo=notes, compress_level=1)
    return content.getvalue()


def decode_view(content: bytes, path: Path = Path("A stored picture")) -> View:
    try:
        Image.open(io.BytesIO(content), formats=["PNG"]).verify()  # decoding alone skips the checksums
        with Image.open(io.BytesIO(content), formats=["PNG"]) as file:
            notes = json.loads(file.info["beltsort"])
            check_version(path, notes["version"], PNG_VERSION)
            *colours, alpha = cv2.split(np.asarray(file))
        mask = cv2.compare(alpha, BELT_ALPHA, cv2.CMP_GT)
        return View(cv2.merge(colours[::-1]), mask, notes["mm_per_px"])
    except (
        OSError,
        KeyError,
        ValueError,
        SyntaxError,
        IndexError,
        cv2.error,
        Image.DecompressionBombError,
    ) as error:
        raise BeltsortError(
            f"{path} is damaged, or is not a picture that beltsort cut out.",
            "Remove it. To add a photo, run: beltsort teach LABEL PHOTO",
        ) from error
