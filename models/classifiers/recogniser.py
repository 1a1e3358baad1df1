"""The back ends that describe each view, classify it, fuse the views, and check the kind's limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from models.base.files import Bundle
from models.base.progress import progress
from models.classifiers.classifier import Classifier, Fitted, fit_classifier
from models.classifiers.limits import HeldOut, KindLimits, limits_of
from models.classifiers.selection import COLOURED, balance, choose_shares
from models.classifiers.taught import SampleTable, describe_samples, relit, varied
from models.features.describe import FAMILIES, Describer, Description
from models.features.network import NetworkFeatures, pretrained_features
from models.parts import Recognition, Sample, View
from models.settings import ClassifierSettings, FeatureSettings

MOST_VARIED = 4000
SIZE_NOISE = 0.02


class _Weighed:
    """A classifier, with the blocks of features that it takes and the weight of each feature."""

    def __init__(self, bundle: Bundle) -> None:
        self.blocks = bundle.meta.get("blocks", FAMILIES["form"])
        self._weights, self._classifier = (
            bundle.arrays["weights"],
            Classifier.load(bundle.children["classifier"]),
        )

    def logits(self, descriptions: Sequence[Description]) -> np.ndarray:
        rows = [
            np.concatenate([block for name, block in each.blocks.items() if name in self.blocks])
            for each in descriptions
        ]
        return self._classifier.logits(np.array(rows) * self._weights).sum(axis=0) / len(rows)


class ClassicRecogniser:
    def __init__(self, bundle: Bundle, settings: ClassifierSettings) -> None:
        self._limits, self._strictness = KindLimits.load(bundle.children["limits"]), settings.strictness
        self._in_colour = _Weighed(bundle)
        self._in_grey = _Weighed(bundle.children["grey"]) if "grey" in bundle.children else self._in_colour
        self._describe = Describer(
            FeatureSettings.model_validate(bundle.meta["features"]),
            self._limits.mm_per_px,
            colours=not {"hue", "grain", "shade"}.isdisjoint(
                {*self._in_colour.blocks, *self._in_grey.blocks}
            ),
            network=NetworkFeatures(bundle.arrays["tflite"], settings.deep)
            if "tflite" in bundle.arrays
            else None,
        )

    @property
    def labels(self) -> Sequence[str]:
        return self._limits.labels

    def recognise(self, views: Sequence[View]) -> list[Recognition]:
        descriptions = [self._describe(view) for view in views]
        classifier = self._in_grey if descriptions[0].grey else self._in_colour
        return [self._limits.decide(descriptions, classifier.logits(descriptions), self._strictness)]


@dataclass(frozen=True, eq=False)
class Validation:
    """What cross-validation by part made of the samples."""

    view_guesses: np.ndarray
    """-1 where a view could not be held out."""
    parts: HeldOut
    chosen: dict[str, float | str]
    limits: KindLimits


def train(
    samples: Sequence[Sample], belts: Sequence[View], settings: ClassifierSettings
) -> tuple[Bundle, Validation]:
    return _train(samples, settings, None)


def train_pretrained(
    samples: Sequence[Sample], belts: Sequence[View], settings: ClassifierSettings
) -> tuple[Bundle, Validation]:
    network = pretrained_features([sample.views[0] for sample in samples], settings.deep)
    bundle, validation = _train(samples, settings, network)
    bundle.arrays["tflite"] = network.tflite
    return bundle, validation


def _train(
    samples: Sequence[Sample], settings: ClassifierSettings, network: NetworkFeatures | None
) -> tuple[Bundle, Validation]:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own, which has to be there to be limited)

    with threadpool_limits(1):  # on matrices this small, more threads only spin
        taught = describe_samples(samples, settings.features, colours=True, network=network)
        features, rows = _with_variations(taught)
        families = [name for name, blocks in FAMILIES.items() if not taught.blocks.keys().isdisjoint(blocks)]
        if taught.grey:
            families = [name for name in families if name != "colour"]
        bundle, fitted, shares = _fit(taught, features, rows, families, settings)
        if not taught.grey and not shares.keys().isdisjoint(COLOURED):
            in_grey = [name for name in families if name not in COLOURED]
            bundle.children["grey"] = _fit(taught, features, rows, in_grey, settings)[0]
        logits = np.log(fitted.held_out[: len(taught.views)] + 1e-30)
        limits, parts = limits_of(taught, logits)
    bundle.children["limits"] = limits.bundle()
    bundle.meta["features"] = settings.features.model_dump(mode="json")
    guesses = np.where(np.isnan(logits[:, 0]), -1, parts.view_logits.argmax(axis=1))
    return bundle, Validation(guesses, parts, {"features": " + ".join(shares)} | fitted.chosen, limits)


def _fit(
    taught: SampleTable,
    features: np.ndarray,
    rows: np.ndarray,
    families: Sequence[str],
    settings: ClassifierSettings,
) -> tuple[Bundle, Fitted, dict[str, float]]:
    classes, groups, weights = taught.classes[rows], taught.groups[rows], balance(features, taught.blocks)
    family_of = np.zeros(len(weights), object)
    for family in families:
        for name in FAMILIES[family].keys() & taught.blocks.keys():
            family_of[taught.blocks[name]] = family
    some = np.s_[:: len(rows) // 20_000 + 1]
    balanced = {name: features[some][:, family_of == name] * weights[family_of == name] for name in families}
    shares = choose_shares(balanced, classes[some], groups[some])
    weights *= np.sqrt([shares.get(family, 0) for family in family_of], dtype=np.float32)
    used = np.isin(family_of, list(shares))
    chosen = features[:, used]
    chosen *= weights[used]
    fitted = fit_classifier(chosen, classes, groups, settings.scorer, settings)
    blocks = [name for family in shares for name in FAMILIES[family] if name in taught.blocks]
    bundle = Bundle(
        {"blocks": blocks}, {"weights": weights[used]}, {"classifier": fitted.classifier.bundle()}
    )
    return bundle, fitted, shares


def _with_variations(taught: SampleTable) -> tuple[np.ndarray, np.ndarray]:
    """The features, and more of views in another light or outline; and the view that each row is of."""
    random, real = np.random.default_rng(0), np.arange(len(taught.views))
    chosen = random.permutation(real)[:MOST_VARIED]
    if not taught.describe.settings.straighten:
        return taught.features, real
    describe, more = replace(taught.describe, mm_per_px=None), []
    for row in progress(chosen, "Varying"):
        more.append(describe(relit(varied(taught.views[row], random), random)).features)
        if size := taught.blocks.get("size"):
            more[-1][size] = (
                taught.features[row, size]
                + random.normal(0, SIZE_NOISE)
                + random.normal(0, SIZE_NOISE / 2, 3)
            )
    return np.vstack([taught.features, more]), np.concatenate([real, chosen])
