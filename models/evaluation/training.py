"""What `train` tells the person who taught the samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from models.base.tables import table
from models.classifiers.limits import STRAY
from models.classifiers.recogniser import Validation
from models.parts import Sample

ENOUGH_PARTS = 10
SURE_OF_ANOTHER = 0.9
MOST_NAMED = 10


@dataclass
class KindReport:
    label: str
    parts: int
    views: int
    tested: int = 0
    right: int = 0


@dataclass
class TrainingReport:
    backend: str
    kinds: list[KindReport]
    model: str | None = None
    accuracy: float | None = None
    """Of views, cross-validated by part, before any rejection. None where nothing could be tested."""
    part_accuracy: float | None = None
    chosen: dict[str, float | str] = field(default_factory=dict)
    confusions: list[tuple[str, str, int]] = field(default_factory=list)
    """SampleTable label, the label it was taken for, and how many parts."""
    suspects: list[tuple[str, str, str]] = field(default_factory=list)
    """Label, part, and the label that it surely looks like."""
    strays: list[tuple[str, str]] = field(default_factory=list)
    """Label and part of samples so unlike the rest of their kind that parts like them stay rejected."""
    advice: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        rows = [
            (kind.label, kind.parts, kind.views, f"{kind.right}/{kind.tested}" if kind.tested else "-")
            for kind in self.kinds
        ]
        lines = [f"Trained {self.model}.", table(["kind", "parts", "views", "right when held out"], rows)]
        if self.accuracy is not None:
            lines.append(
                f"Cross-validated accuracy: {self.part_accuracy:.1%} of parts, {self.accuracy:.1%} of views."
            )
            lines.append("Chose " + ", ".join(f"{name} {value}" for name, value in self.chosen.items()) + ".")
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
        return "\n".join(lines + self.advice)


def report_training(backend: str, samples: Sequence[Sample], validation: Validation | None) -> TrainingReport:
    kinds = {label: KindReport(label, 0, 0) for label in sorted({sample.label for sample in samples})}
    for sample in samples:
        kinds[sample.label].parts += 1
        kinds[sample.label].views += len(sample.views)
    report = TrainingReport(backend, list(kinds.values()))
    if validation and len(kinds) > 1:
        _add_validation(report, samples, validation)
    if validation:
        named = {suspect[:2] for suspect in report.suspects}
        strays = [
            (samples[n].label, samples[n].part)
            for n in np.flatnonzero(validation.part_deviation > STRAY).tolist()
        ]
        report.strays = [stray for stray in strays if stray not in named]
    report.advice = [line for kind in report.kinds if (line := _advice(kind))]
    if len(kinds) == 1:
        report.advice.append(
            f"With one kind, whatever does not look like {report.kinds[0].label} is rejected."
        )
    return report


def _add_validation(report: TrainingReport, samples: Sequence[Sample], validation: Validation) -> None:
    labels = [kind.label for kind in report.kinds]
    truths = np.searchsorted(labels, [sample.label for sample in samples])
    confused: Counter[tuple[str, str]] = Counter()
    for sample, truth, probabilities in zip(samples, truths, validation.part_probabilities, strict=True):
        if np.isnan(probabilities[0]):
            continue
        guess = labels[probabilities.argmax()]
        report.kinds[truth].tested += 1
        if guess == sample.label:
            report.kinds[truth].right += 1
            continue
        confused[sample.label, guess] += 1
        if probabilities.max() > SURE_OF_ANOTHER:
            report.suspects.append((sample.label, sample.part, guess))
    report.confusions = [(*pair, count) for pair, count in confused.most_common()]
    if tested := sum(kind.tested for kind in report.kinds):
        seen = ~np.isnan(validation.view_probabilities[:, 0])
        view_truths = truths.repeat([len(sample.views) for sample in samples])
        report.accuracy = float((validation.view_probabilities.argmax(axis=1) == view_truths)[seen].mean())
        report.part_accuracy = sum(kind.right for kind in report.kinds) / tested
        report.chosen = validation.chosen


def _advice(kind: KindReport) -> str | None:
    if kind.parts < ENOUGH_PARTS:
        return (
            f"{kind.label} needs more samples: teach at least {ENOUGH_PARTS - kind.parts} more. "
            "Until then, good parts that differ from the samples are rejected."
        )
    if kind.right < 0.95 * kind.tested:
        return f"{kind.label} needs more samples: teach parts like those that were confused."
    return None
