"""Scores a recogniser on labelled parts."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from models.base.progress import progress
from models.classifiers.limits import Decision
from models.parts import Recogniser, Recognition, Sample, View

NOT_FOUND = Recognition(None)


@dataclass(frozen=True, eq=False)
class LabelledPhotos:
    """The photos of one physical part, and the view in each; None where no part was found."""

    label: str
    part: str
    paths: Sequence[Path]
    views: Sequence[View | None]

    @property
    def sample(self) -> Sample:
        return Sample(self.label, self.part, [view for view in self.views if view])


@dataclass(frozen=True, eq=False)
class ScoredAnswer:
    truth: str
    path: Path
    view: View | None
    recognition: Recognition

    @property
    def right(self) -> bool:
        return self.recognition.best_guess == self.truth


@dataclass(frozen=True, eq=False)
class Scores:
    method: str
    labels: Sequence[str]
    images: list[ScoredAnswer]
    parts: list[ScoredAnswer]
    ms_per_part: float
    """CPU time to decide a part from one view."""
    model_bytes: int
    train_s: float | None = None

    def summary(self) -> dict[str, Any]:
        """Accuracies are top-1, before any rejection; `wrong` and `unlabelled` are parts, after it."""
        given = [(part.recognition.label, part.truth) for part in self.parts]
        return {
            "method": self.method,
            "images": len(self.images),
            "images_right": sum(image.right for image in self.images),
            "accuracy": float(np.mean([image.right for image in self.images])),
            "parts": len(self.parts),
            "parts_right": sum(part.right for part in self.parts),
            "part_accuracy": float(np.mean([part.right for part in self.parts])),
            "not_found": sum(image.view is None for image in self.images),
            "wrong": sum(label not in (None, truth) for label, truth in given),
            "unlabelled": sum(label is None for label, _ in given),
            "doubts": Counter(
                doubt for part in self.parts for doubt in getattr(part.recognition, "doubts", ())
            ),
            "ms_per_part": round(self.ms_per_part, 4),
            "model_bytes": self.model_bytes,
            "train_s": self.train_s and round(self.train_s, 2),
        }

    def probabilities(self) -> np.ndarray:
        """Images × labels. A detector gives only its best guess, and the other labels get 0."""
        table = np.zeros((len(self.images), len(self.labels)))
        for row, image in zip(table, self.images, strict=True):
            if isinstance(image.recognition, Decision):
                row[:] = image.recognition.probabilities
            elif image.recognition.best_guess:
                row[self.labels.index(image.recognition.best_guess)] = image.recognition.confidence or 0
        return table


def score(
    method: str,
    recogniser: Recogniser,
    cases: Sequence[LabelledPhotos],
    model_bytes: int,
    train_s: float | None = None,
) -> Scores:
    images, parts, spent_s = [], [], []
    for case in progress(cases, f"Scoring {method}"):
        for path, view in zip(case.paths, case.views, strict=True):
            recognition = NOT_FOUND
            if view:
                began = time.process_time()
                recognition = recogniser.recognise([view])[0]
                spent_s.append(time.process_time() - began)
            images.append(ScoredAnswer(case.label, path, view, recognition))
        views = case.sample.views
        if len(case.views) > 1:
            recognition = recogniser.recognise(views)[0] if views else NOT_FOUND
        parts.append(ScoredAnswer(case.label, case.paths[0], views[0] if views else None, recognition))
    warm_s = spent_s[1:] or spent_s or [0.0]
    return Scores(
        method, recogniser.labels, images, parts, 1000 * float(np.mean(warm_s)), model_bytes, train_s
    )
