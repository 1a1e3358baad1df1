"""`cnn` and `cnn-svm` in int8 on Fashion-MNIST: 60,000 pictures to train, 10,000 to test."""

import argparse
import gzip
import time
from pathlib import Path

import numpy as np

from benchmarks.markdown import header, row, share
from models.detectors.cnn import PatchClassifier
from models.detectors.training import fit_patches, with_svm
from models.settings import DeepSettings


def read_split(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    pictures, classes = (
        np.frombuffer(gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes()), np.uint8)[start:]
        for name, start in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return pictures.reshape(-1, 28, 28, 1), classes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--layers", type=int, choices=(2, 4), default=4)
    options = parser.parse_args()
    (pictures, classes), (test_pictures, test_classes) = (
        read_split(options.data, s) for s in ("train", "t10k")
    )
    groups, began = np.arange(len(classes)), time.process_time()
    cnn = fit_patches(pictures, classes, groups, "cnn", DeepSettings(cnn_layers=options.layers))
    print(f"Trained in {time.process_time() - began:.0f} s of CPU")
    header("Back end", "Right")
    for name, bundle, provider in [
        ("cnn, float", cnn, "cpu"),
        ("cnn", cnn, None),
        ("cnn-svm", with_svm(cnn, pictures, classes, groups), None),
    ]:
        guesses = (
            PatchClassifier(bundle, DeepSettings(provider=provider)).probabilities(test_pictures).argmax(1)
        )
        row(name, share(int((guesses == test_classes).sum()), len(guesses)))


if __name__ == "__main__":
    main()
