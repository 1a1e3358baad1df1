"""Fitted things are dataclasses of arrays and JSON values, so one pair of methods stores them all."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from models.base.files import Bundle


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
        values = dict(bundle.meta)
        children = {
            name: Stored.load(child) if child.meta else [*map(Stored.load, child.children.values())]
            for name, child in bundle.children.items()
        }
        return Stored._types[values.pop("type")](**values, **bundle.arrays, **children)
