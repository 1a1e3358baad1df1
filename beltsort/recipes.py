"""Recipes: named sets of samples, model and routing, and which of them is in force."""

import json
import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from edge.sorter.settings import Labels, SorterSettings
from models.base.errors import BeltsortError
from models.base.settings import Settings
from models.defects.settings import InspectionSettings
from models.settings import ClassifierSettings

DEFAULT_RECIPE = "default"
CHOICE_FILE = "recipe.json"
CHOICE_VERSION = 1


def _fit_for_a_folder(name: str) -> str:
    if name == DEFAULT_RECIPE:
        raise ValueError(f"`{DEFAULT_RECIPE}` is the name of the config's own keys; choose another")
    if not (name[:1].isalnum() and len(name) <= 60 and all(c.isalnum() or c in " ._-" for c in name)):
        raise ValueError("a recipe's name is up to 60 letters, digits, spaces, dots and dashes")
    return name


RecipeName = Annotated[str, AfterValidator(_fit_for_a_folder)]


class Recipe(Settings):
    """What differs from the rest of the config. Each recipe has samples and a model of its own."""

    takes: dict[str, Labels] = Field(default_factory=dict)
    """The labels that gates take, by gate name. A gate that is not named keeps its `takes`."""
    end_takes: Labels | None = None
    """Replaces `sorter.end_takes`."""
    inspection: InspectionSettings | None = None
    """Replaces the `inspection` section."""
    classifier: ClassifierSettings | None = None
    """Replaces the `classifier` section."""

    def route(self, sorter: SorterSettings) -> SorterSettings:
        """The sorter with this recipe's routing, checked like any other."""
        values = sorter.model_dump(exclude_unset=True)
        gates = {gate["name"]: gate for gate in values.get("gates", [])}
        for name, labels in self.takes.items():
            if name not in gates:
                raise ValueError(f"there is no gate `{name}`; the gates are: {', '.join(gates) or 'none'}")
            gates[name]["takes"] = labels
        if self.end_takes is not None:
            values["end_takes"] = self.end_takes
        return SorterSettings.model_validate(values)


def chosen_recipe(data_dir: Path) -> str:
    """BELTSORT_RECIPE, if set; else what `beltsort recipe` last chose."""
    if name := os.environ.get("BELTSORT_RECIPE"):
        return name
    file = data_dir / CHOICE_FILE
    if not file.exists():
        return DEFAULT_RECIPE
    from models.base.files import check_version  # it imports numpy, which `status` can do without

    try:
        choice = json.loads(file.read_bytes())
        check_version(file, choice["version"], CHOICE_VERSION)
        return str(choice["recipe"])
    except (ValueError, KeyError, TypeError) as error:
        raise BeltsortError(f"{file} is damaged.", "Choose the recipe again: beltsort recipe NAME") from error


def choose_recipe(data_dir: Path, name: str) -> None:
    from models.base.files import write_atomic

    write_atomic(data_dir / CHOICE_FILE, json.dumps({"version": CHOICE_VERSION, "recipe": name}).encode())
