"""What `train` tells the person who taught the samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import cv2
import numpy as np

from models.base.tables import table
from models.classifiers.limits import room
from models.classifiers.recogniser import Validation
from models.geometry import find_pose, shrunk
from models.parts import Sample, is_surface
from models.settings import ClassifierSettings

ENOUGH_PARTS = 10
SURE_OF_ANOTHER = 0.9
MOST_NAMED = 10
STRICTNESSES = (0.0, 0.25, 0.5, 0.75, 1.0)
LIMITS, BAR = (0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.2, 1.5, 2, 3), 16
GOOD_ENOUGH = 0.95
RAGGED = 1.12
"""An outline this many times as long as its kind's smoother ones, for its hull, is broken."""


@dataclass
class KindReport:
    label: str
    parts: int
    views: int
    tested: int = 0
    right: int = 0
    unlabelled: int = 0
    length: tuple[float, float] | None = None
    """The least and greatest that pass, in the report's unit."""
    width: tuple[float, float] | None = None


@dataclass
class Forecast:
    """Of the held-out parts, after rejection."""

    strictness: float
    parts: int
    wrong: int
    unlabelled: int


@dataclass
class TrainingReport:
    backend: str
    kinds: list[KindReport]
    model: str | None = None
    accuracy: float | None = None
    """Of views, cross-validated by part, before any rejection. None where nothing could be tested."""
    part_accuracy: float | None = None
    chosen: dict[str, float | str] = field(default_factory=dict)
    unit: str = "px"
    strictness: float = 0.5
    forecasts: list[Forecast] = field(default_factory=list)
    doubts: dict[str, int] = field(default_factory=dict)
    """How many held-out parts each test rejects."""
    confusions: list[tuple[str, str, int]] = field(default_factory=list)
    """Taught label, the label it was taken for, and how many parts."""
    suspects: list[tuple[str, str, str]] = field(default_factory=list)
    """Label, part, and the label that it surely looks like."""
    strays: list[tuple[str, str]] = field(default_factory=list)
    """Label and part of samples so unlike the rest of their kind that parts like them stay rejected."""
    inspections: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """For each label, the scores of good, scratched and bad parts. 1 is the limit."""
    advice: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        titles = ["kind", "parts", "views", "right when held out", f"passes: length, {self.unit}", "width"]
        rows: Sequence[Sequence[object]] = [
            [kind.label, kind.parts, kind.views, f"{kind.right}/{kind.tested}" if kind.tested else "-"]
            + ["{:g} to {:g}".format(*size) if size else "-" for size in (kind.length, kind.width)]
            for kind in self.kinds
        ]
        lines = [f"Trained {self.model}.", table(titles, rows)]
        if self.accuracy is not None:
            lines.append(
                f"Cross-validated accuracy: {self.part_accuracy:.1%} of parts, {self.accuracy:.1%} of views."
            )
            lines.append("Chose " + ", ".join(f"{name} {value}" for name, value in self.chosen.items()) + ".")
        if self.forecasts:
            rows = [
                [f"{each.strictness:g}" + " (set)" * (each.strictness == self.strictness)]
                + [
                    f"{count / each.parts:.1%} ({count}/{each.parts})"
                    for count in (each.wrong, each.unlabelled)
                ]
                for each in self.forecasts
            ]
            lines += ["Expect, by the held-out parts:", table(["strictness", "wrong", "unlabelled"], rows)]
        if self.doubts:
            lines.append(
                "Unlabelled for: " + ", ".join(f"{name} {count}" for name, count in self.doubts.items())
            )
        lines += [
            f"Confused: {count} {label} taken for {other}."
            for label, other, count in self.confusions[:MOST_NAMED]
        ]
        lines += [
            f"Mislabelled? {label}/{part} looks like {other}."
            for label, part, other in self.suspects[:MOST_NAMED]
        ]
        lines += [
            f"Odd: {label}/{part} is unlike the rest, so such parts stay rejected. If good, teach more."
            for label, part in self.strays[:MOST_NAMED]
        ]
        if self.suspects or self.strays:
            lines.append(
                "Look: beltsort samples sheet LABEL. Mend: beltsort samples relabel LABEL NEW_LABEL PART"
            )
        lines += [_drawn(label, scores) for label, scores in self.inspections.items() if scores]
        return "\n".join(lines + self.advice)


def _drawn(label: str, scores: dict[str, list[float]]) -> str:
    """How many parts score above each limit that could be set, with a bar."""
    rows = []
    for limit in LIMITS:
        over = [(int(np.greater(each, limit).sum()), len(each)) for each in scores.values()]
        rows.append(
            [f"{limit:g}" + " (trained)" * (limit == 1)]
            + [f"{'#' * -(-BAR * count // parts):.<{BAR}} {count}/{parts}" for count, parts in over]
        )
    titles = ["limit", *(f"{name} rejected" for name in scores)]
    return f"The inspection of {label}, at each inspection.{label}.limit:\n{table(titles, rows)}"


def report_training(
    settings: ClassifierSettings, samples: Sequence[Sample], validation: Validation | None
) -> TrainingReport:
    kinds = {label: KindReport(label, 0, 0) for label in sorted({sample.label for sample in samples})}
    for sample in samples:
        kinds[sample.label].parts += 1
        kinds[sample.label].views += len(sample.views)
    report = TrainingReport(settings.backend, list(kinds.values()), strictness=settings.strictness)
    if validation:
        truths = np.searchsorted(list(kinds), [sample.label for sample in samples])
        if len(kinds) > 1:
            _add_accuracy(report, samples, truths, validation)
        _add_rejects(report, truths, validation)
        named = {suspect[:2] for suspect in report.suspects}
        strays = [(sample.label, sample.part) for sample in compress(samples, validation.parts.stray)]
        report.strays = [stray for stray in strays if stray not in named]
    report.advice = [line for kind in report.kinds if (line := _advice(kind, samples))]
    if len(kinds) == 1:
        report.advice.append(
            f"With one kind, whatever does not look like {report.kinds[0].label} is rejected."
        )
    tested = sum(kind.tested for kind in report.kinds)
    if settings.backend == settings.scorer and report.doubts.get("rival", 0) > max(
        (1 - GOOD_ENOUGH) * tested, 2
    ):
        report.advice.append(
            "These kinds are hard to tell apart. A pretrained network often helps: "
            "set `classifier.backend: pretrained`, and train again."
        )
    return report


def _add_accuracy(
    report: TrainingReport, samples: Sequence[Sample], truths: np.ndarray, validation: Validation
) -> None:
    confused: Counter[tuple[str, str]] = Counter()
    for sample, truth, probabilities in zip(samples, truths, validation.parts.probabilities, strict=True):
        if np.isnan(probabilities[0]):
            continue
        guess = report.kinds[probabilities.argmax()].label
        report.kinds[truth].tested += 1
        if guess == sample.label:
            report.kinds[truth].right += 1
            continue
        confused[sample.label, guess] += 1
        if probabilities.max() > SURE_OF_ANOTHER:
            report.suspects.append((sample.label, sample.part, guess))
    report.confusions = [(*pair, count) for pair, count in confused.most_common()]
    if tested := sum(kind.tested for kind in report.kinds):
        guesses, view_truths = validation.view_guesses, truths.repeat([len(each.views) for each in samples])
        report.accuracy = float((guesses == view_truths)[guesses >= 0].mean())
        report.part_accuracy = sum(kind.right for kind in report.kinds) / tested
        report.chosen = validation.chosen


def _add_rejects(report: TrainingReport, truths: np.ndarray, validation: Validation) -> None:
    parts, limits = validation.parts, validation.limits
    report.unit = "mm" if limits.mm_per_px else "px"
    tested = ~np.isnan(parts.probabilities[:, 0]) & (np.bincount(truths)[truths] > 1)
    unlabelled = tested & ~parts.labelled(report.strictness)
    for number, kind in enumerate(report.kinds):
        kind.unlabelled = int(unlabelled[truths == number].sum())
        sizes = limits.ranges.sizes_px(number, room(report.strictness)) * (limits.mm_per_px or 1)
        if np.isfinite(sizes).all():
            kind.length, kind.width = ((float(f"{least:.3g}"), float(f"{most:.3g}")) for least, most in sizes)
    wrong = tested & (parts.probabilities.argmax(axis=1) != truths)
    for strictness in sorted({*STRICTNESSES, report.strictness}) if tested.any() else ():
        labelled = parts.labelled(strictness)
        counts = (int(each.sum()) for each in (tested, wrong & labelled, tested & ~labelled))
        report.forecasts.append(Forecast(strictness, *counts))
    counted = {
        name: int((each[tested] > room(report.strictness)).sum()) for name, each in parts.excesses.items()
    }
    report.doubts = dict((+Counter(counted)).most_common())


def _advice(kind: KindReport, samples: Sequence[Sample]) -> str | None:
    if kind.parts < ENOUGH_PARTS:
        return (
            f"{kind.label} needs more samples: teach at least {ENOUGH_PARTS - kind.parts} more. "
            "Until then, good parts that differ from the samples are rejected."
        )
    if kind.right >= GOOD_ENOUGH * kind.tested and kind.unlabelled <= 0.15 * kind.parts:
        return None
    views = [each.views[0] for each in samples if each.label == kind.label and not is_surface(each.views[0])][
        :100
    ]
    outlines = [find_pose(shrunk(view)[1]).outline for view in views]
    lengths = np.array(
        [cv2.arcLength(each, True) / (cv2.arcLength(cv2.convexHull(each), True) + 1) for each in outlines]
    )
    if views and (ragged := int((lengths > RAGGED * np.quantile(lengths, 0.25)).sum())) > 0.2 * len(views):
        return (
            f"{ragged} of {len(views)} outlines of {kind.label} may be broken. Look: beltsort samples sheet "
            f"{kind.label}. If so, soften the shadows, or use a belt that contrasts with the parts."
        )
    return f"{kind.label} needs more samples: teach parts like those that were confused or rejected."
