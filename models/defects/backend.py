"""Trains and loads the inspections of all labels, as one part of a model."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from models.base.errors import BeltsortError
from models.base.files import Bundle
from models.base.progress import progress
from models.defects.checks import Checks
from models.defects.inspector import PartInspector
from models.defects.kinds import Kinds, learn_kinds
from models.defects.learning import learn_checks
from models.defects.marks import load_marked
from models.defects.settings import InspectionSettings
from models.defects.standard import whole
from models.parts import Sample
from models.settings import ClassifierSettings

log = logging.getLogger(__name__)


def train(
    samples: Sequence[Sample],
    settings: InspectionSettings,
    marked_dir: Path | None = None,
    classifier: ClassifierSettings | None = None,
) -> Bundle:
    """`marked_dir` has a folder of marked parts for each label, whose kinds `classifier` learns."""
    bundle = Bundle({"labels": sorted({sample.label for sample in samples})})
    _refuse_misspelt(settings, bundle.meta["labels"])
    for label, inspection in settings.items():
        good = [sample for sample in samples if sample.label == label]
        if not good:
            log.warning("`inspection` names %s, which has no samples. Run: beltsort teach %s", label, label)
        elif inspection.checks:
            checks = learn_checks(good, inspection)
            learnt = bundle.children[label] = Bundle({"keys": inspection.learnt_keys})
            learnt.children["checks"] = checks.bundle()
            if marked := sorted((marked_dir / label).glob("*.npz")) if marked_dir else []:
                parts = map(load_marked, progress(marked, f"Learning the defects of {label}"))
                looks = ((checks.look(view), marks) for view, marks in parts)
                kinds = learn_kinds(looks, classifier or ClassifierSettings(), keep_limit=True)
                learnt.children["kinds"] = kinds.bundle()
    return bundle


def load(bundle: Bundle, settings: InspectionSettings, recognised: Sequence[str] = ()) -> PartInspector:
    """Refuses a model that would leave a part uninspected, or inspected otherwise than the config says.

    A user's own export, or a detector trained on a dataset, has `recognised` labels with no samples.
    """
    taught = bundle.meta.get("labels", list(settings))
    _refuse_misspelt(settings, taught)
    _refuse_misspelt(settings, recognised)
    for label in recognised:
        if label not in taught and label in settings and settings[label].checks:
            raise BeltsortError(
                f"The model recognises {label}, but `inspection.{label}` had no good samples to learn from.",
                f"Run: beltsort teach {label}, then beltsort train",
            )
    checks, kinds = {}, {}
    for label in (label for label in taught if label in settings and settings[label].checks):
        learnt = bundle.children.get(label)
        if learnt is None or learnt.meta["keys"] != settings[label].learnt_keys:
            raise BeltsortError(
                f"`inspection.{label}` has changed since the model was trained.", "Run: beltsort train"
            )
        checks[label] = Checks.load(learnt.children["checks"])
        if "kinds" in learnt.children:
            kinds[label] = Kinds.load(learnt.children["kinds"])
    inspector = PartInspector(settings, checks, kinds)
    for label in checks:  # compiles the kernels now, not on the first part
        inspector.inspect(label, [whole(np.zeros((64, 64), np.uint8))])
    return inspector


def _refuse_misspelt(settings: InspectionSettings, taught: Sequence[str]) -> None:
    spellings = {label.casefold(): label for label in taught}
    for label in settings:
        if label not in taught and label.casefold() in spellings:
            raise BeltsortError(
                f"`inspection` names `{label}`, and the taught kind is `{spellings[label.casefold()]}`.",
                "Write it in the same letter case.",
            )
