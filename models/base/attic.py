"""Where samples, marks and models go when they are removed or replaced, so that they can be brought back."""

import itertools
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from models.base.errors import BeltsortError
from models.base.files import write_atomic

FOLDER = "removed"
MOST_BYTES = 500_000_000
MOST_BOXES = 1000


@dataclass(frozen=True)
class Box:
    """What one command took away."""

    number: int
    folder: Path

    @property
    def files(self) -> list[Path]:
        """Where each belongs, from the recipe's folder."""
        found = (Path(top, name) for top, _, names in self.folder.walk() for name in names)
        return sorted(path.relative_to(self.folder) for path in found if path.suffix != ".draft")

    @property
    def size_bytes(self) -> int:
        return sum((self.folder / file).lstat().st_size for file in self.files)


class Attic:
    """Of a recipe's folder. All that one instance is given goes into one box, under its own path."""

    def __init__(self, home: Path) -> None:
        self._home, self._folder = home, home / FOLDER
        self.box: Box | None = None

    def take(self, path: Path) -> None:
        """Moves a file or a folder here."""
        shutil.move(path, self._place_for(path))

    def keep_copy(self, file: Path) -> None:
        """Before a file is replaced, if it is there."""
        if file.is_file():
            write_atomic(self._place_for(file), file.read_bytes())

    def boxes(self) -> list[Box]:
        """Oldest first. They are numbered, not dated, since a clock may step back."""
        names = [entry.name for entry in self._folder.glob("[0-9]*") if entry.name.isdecimal()]
        return [Box(int(name), self._folder / name) for name in sorted(names, key=int)]

    def bring_back(self, number: int) -> list[Path]:
        """Whatever is in the way goes into a new box, so this can be undone too."""
        box = next((box for box in self.boxes() if box.number == number), None)
        if box is None or not (files := box.files):
            raise BeltsortError(
                f"Nothing is kept under the number {number}.", "To list them: beltsort restore"
            )
        for file in files:
            target = self._home / file
            if target.is_file():
                write_atomic(self._place_for(target, spare=box), target.read_bytes())
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(box.folder / file, target)
        shutil.rmtree(box.folder)
        return files

    def _place_for(self, path: Path, spare: Box | None = None) -> Path:
        relative = path.relative_to(self._home)
        if self.box is None or os.path.lexists(self.box.folder / relative):
            self.box = self._new_box(spare)
        (self.box.folder / relative).parent.mkdir(parents=True, exist_ok=True)
        return self.box.folder / relative

    def _new_box(self, spare: Box | None) -> Box:
        boxes, kept_bytes = self.boxes(), 0
        for age, box in enumerate(reversed(boxes), 1):
            kept_bytes += box.size_bytes
            if age > 1 and (kept_bytes > MOST_BYTES or age >= MOST_BOXES) and box != spare:
                shutil.rmtree(box.folder, ignore_errors=True)
        for number in itertools.count(boxes[-1].number + 1 if boxes else 1):
            try:
                (self._folder / str(number)).mkdir(parents=True)
            except FileExistsError:  # another command has just taken it
                continue
            break
        return Box(number, self._folder / str(number))
