"""How many parts are found in each photo of `fasteners`, which should show one."""

import argparse
from pathlib import Path

from benchmarks.markdown import header, row, share
from edge.vision.stills import find_parts
from models.base.pictures import list_pictures, read_picture
from models.base.progress import progress


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds fasteners/")
    fasteners = parser.parse_args().data / "fasteners"
    header("Photos", "Exactly one part", "The others")
    for split in ("train", "test"):
        paths = list_pictures(fasteners / split, deep=True)
        counts = {path: len(find_parts(read_picture(path))) for path in progress(paths, split)}
        others = [f"{path.relative_to(fasteners / split)}: {n}" for path, n in counts.items() if n != 1]
        row(split, share(len(paths) - len(others), len(paths)), ", ".join(others))


if __name__ == "__main__":
    main()
