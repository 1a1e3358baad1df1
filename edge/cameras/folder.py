"""A folder of photos, played as the frames of one clip."""

from pathlib import Path

from edge.cameras.camera import Frame
from models.base.errors import BeltsortError
from models.base.pictures import as_colour, as_grey, list_pictures, read_picture


class PhotoFolder:
    """In the order of their names, 2.jpg before 10.jpg."""

    def __init__(self, folder: Path, fps: float) -> None:
        paths = list_pictures(folder)
        if not paths:
            raise BeltsortError(
                f"There are no pictures in {folder}.", "Name the folder that holds the frames themselves."
            )
        self.frame_count = len(paths)
        self._paths = enumerate(paths)
        self._fps = fps
        self._shape: tuple[int, ...] | None = None

    def read(self) -> Frame | None:
        for place, path in self._paths:
            image = read_picture(path)
            shape = self._shape = self._shape or image.shape
            if image.shape[:2] != shape[:2]:
                raise BeltsortError(
                    f"{path} is {image.shape[1]}×{image.shape[0]}, and the frames before it are "
                    f"{shape[1]}×{shape[0]}.",
                    "Keep only the frames of one clip in the folder.",
                )
            return Frame(as_grey(image) if len(shape) == 2 else as_colour(image), place / self._fps)
        return None

    def close(self) -> None:
        pass
