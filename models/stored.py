"""Fitted things are dataclasses of arrays and JSON values, so one pair of methods stores them all."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from models.base.files import Bundle

FORMER_NAMES = {
    "Allowance": "Baseline",
    "Envelope": "KindLimits",
    "Gauges": "Ranges",
    "Kinds": "DefectKinds",
    "Likeness": "Match",
    "Pairs": "ClumpTest",
    "Standard": "Fixture",
    "envelope": "limits",
    "gauges": "ranges",
    "likenesses": "matches",
    "mean_look": "mean_face",
    "pairs": "clump_test",
    "standard": "fixture",
}
"""The classes and fields of format version 1 that have other names now."""


def upgraded(bundle: Bundle) -> Bundle:
    """Under today's names. An inspector's children are named by labels, which are the user's own words."""
    kind, names = bundle.meta.get("type"), {} if bundle.meta.keys() == {"labels"} else FORMER_NAMES
    meta = {FORMER_NAMES.get(name, name): value for name, value in bundle.meta.items()}
    return Bundle(
        meta | ({"type": FORMER_NAMES.get(kind, kind)} if kind else {}),
        {names.get(name, name): array for name, array in bundle.arrays.items()},
        {names.get(name, name): upgraded(child) for name, child in bundle.children.items()},
    )


@dataclass(eq=False)
class Stored:
    _types: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        Stored._types[cls.__name__] = cls

    def bundle(self) -> Bundle:
        bundle = Bundle({"type": type(self).__name__})
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Stored):
                bundle.children[field.name] = value.bundle()
            elif isinstance(value, list) and value and isinstance(value[0], Stored):
                bundle.children[field.name] = Bundle(
                    children={str(n): each.bundle() for n, each in enumerate(value)}
                )
            elif isinstance(value, np.ndarray):
                bundle.arrays[field.name] = value
            else:
                bundle.meta[field.name] = value
        return bundle

    @classmethod
    def load(cls, bundle: Bundle) -> Self:
        bundle = upgraded(bundle)
        values = dict(bundle.meta)
        children = {
            name: Stored.load(child) if child.meta else [*map(Stored.load, child.children.values())]
            for name, child in bundle.children.items()
        }
        return Stored._types[values.pop("type")](**values, **bundle.arrays, **children)
