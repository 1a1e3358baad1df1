"""HOG-LBP + SVM on all of Fashion-MNIST, through `beltsort compare --crops`."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from benchmarks.deep_fashion import read_split


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--only", default="hog-lbp/svm", help="the methods, with commas between")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        for split in ("train", "t10k"):
            for number, (picture, kind) in enumerate(zip(*read_split(options.data, split), strict=True)):
                path = Path(folder, split, str(kind), f"{number}.png")
                path.parent.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(path), picture)
        command = ["beltsort", "compare", "train", "t10k", "--crops", "--only", options.only]
        subprocess.run([sys.executable, "-m", *command], cwd=folder, check=True)


if __name__ == "__main__":
    main()
