"""The config that joins every package's settings; and its recipes, each with samples, model and routing."""

import json
import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, PrivateAttr, ValidationError, ValidationInfo, field_validator

from beltsort.config_file import read_settings
from edge.cameras.settings import CameraSettings
from edge.journal.settings import JournalSettings, MqttSettings
from edge.sim.settings import SimSettings
from edge.sorter.settings import Labels, SorterSettings
from edge.vision.settings import BeltSettings, SegmentationSettings
from models.base.errors import BeltsortError
from models.base.settings import ConfigPath, Settings
from models.defects.settings import InspectionSettings
from models.settings import ClassifierSettings

ADDRESS = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})", re.ASCII)
DEFAULT_RECIPE = "default"
CHOICE_FILE = "recipe.json"
CHOICE_VERSION = 1
DEFAULT_FILE = Path("config.yaml")


class WebSettings(Settings):
    listen: str | None = "127.0.0.1:8080"
    """The address and port of the page, the API and the metrics, or null for none. Anywhere but on
    loopback, such as 0.0.0.0:8080, they need the token that `run` writes to data_dir/web-token."""
    names: list[str] = Field(default_factory=list, max_length=100)
    """Names other than its own host name by which this box is reached, such as a proxy's. With any, the
    token is needed on loopback too."""

    @field_validator("listen")
    @classmethod
    def _is_an_address(cls, listen: str | None) -> str | None:
        if listen is not None:
            split_address(listen)
        return listen


def split_address(listen: str) -> tuple[str, int]:
    found = ADDRESS.fullmatch(listen)
    if not found or int(found[3]) > 65535:
        raise ValueError("write an address and a port, such as 127.0.0.1:8080 or 0.0.0.0:8080")
    return found[1] or found[2], int(found[3])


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


class Config(Settings):
    data_dir: ConfigPath = Field(Path("data"), validate_default=True)
    """Holds the samples, models, calibration and journal."""
    camera: CameraSettings = Field(default_factory=CameraSettings)
    belt: BeltSettings = Field(default_factory=BeltSettings)
    segmentation: SegmentationSettings = Field(default_factory=SegmentationSettings)
    classifier: ClassifierSettings = Field(default_factory=ClassifierSettings)
    inspection: InspectionSettings = Field(default_factory=dict)
    """The inspections for each label."""
    sorter: SorterSettings = Field(default_factory=SorterSettings)
    recipes: dict[RecipeName, Recipe] = Field(default_factory=dict, max_length=1000)
    """Further sets of samples, model and routing, by name. `beltsort recipe NAME` changes to one."""
    journal: JournalSettings = Field(default_factory=JournalSettings)
    web: WebSettings = Field(default_factory=WebSettings)
    mqtt: MqttSettings = Field(default_factory=MqttSettings)
    sim: SimSettings = Field(default_factory=SimSettings)

    _file: Path | None = PrivateAttr(None)
    _loaded: bool = PrivateAttr(False)
    _recipe: str = PrivateAttr(DEFAULT_RECIPE)
    _as_written: Config | None = PrivateAttr(None)

    @field_validator("recipes")
    @classmethod
    def _fit_the_sorter(cls, recipes: dict[str, Recipe], info: ValidationInfo) -> dict[str, Recipe]:
        for name, recipe in recipes.items() if "sorter" in info.data else ():
            try:
                recipe.route(info.data["sorter"])
            except ValueError as error:
                cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
                raise ValueError(f"in `{name}`, {cause.removeprefix('Value error, ')}") from error
        return recipes

    @property
    def file(self) -> Path | None:
        """Where it was read from."""
        return self._file

    @property
    def recipe(self) -> str:
        """The recipe in force, which `sorter`, `inspection` and `classifier` already reflect."""
        return self._recipe

    @property
    def recipe_names(self) -> list[str]:
        return [DEFAULT_RECIPE, *self.recipes]

    @property
    def recipe_dir(self) -> Path:
        return self.data_dir if self.recipe == DEFAULT_RECIPE else self.data_dir / "recipes" / self.recipe

    @property
    def samples_dir(self) -> Path:
        return self.recipe_dir / "samples"

    @property
    def model_file(self) -> Path:
        return self.recipe_dir / "model.npz"

    @property
    def calibration_dir(self) -> Path:
        return self.data_dir / "calibration"

    @property
    def journal_dir(self) -> Path:
        return self.data_dir / "journal"

    def read_again(self, recipe: str) -> Config:
        """As its file is now. One that a program built stays as it was built."""
        return load_config(self.file, recipe) if self._loaded else self.under(recipe)

    def under(self, name: str) -> Config:
        """The same config with another recipe in force."""
        written = self._as_written or self
        if name == DEFAULT_RECIPE:
            return written
        if name not in self.recipes:
            raise BeltsortError(
                f"The config has no recipe `{name}`. It has: {', '.join(self.recipe_names)}.",
                f"Add `{name}: {{}}` under `recipes:`, or choose another: beltsort recipe NAME",
            )
        recipe = self.recipes[name]
        sections = {
            "sorter": recipe.route(written.sorter),
            "inspection": written.inspection if recipe.inspection is None else recipe.inspection,
            "classifier": recipe.classifier or written.classifier,
        }
        config = written.model_copy(update=sections)
        config._recipe, config._as_written = name, written
        return config


def load_config(file: Path | None, recipe: str | None = None) -> Config:
    """The given file; else ./config.yaml; else the defaults. Under the given recipe, else the chosen one."""
    if file is None and not DEFAULT_FILE.exists():
        config = Config()
    else:
        file = file or DEFAULT_FILE
        config = read_settings(Config, file)
        config._file = file
    config._loaded = True
    return config.under(chosen_recipe(config.data_dir) if recipe is None else recipe)
