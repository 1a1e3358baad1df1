"""The config that joins every package's settings."""

from pathlib import Path

from pydantic import Field, PrivateAttr, ValidationError, ValidationInfo, field_validator

from beltsort.config_file import read_settings
from beltsort.recipes import DEFAULT_RECIPE, Recipe, RecipeName, chosen_recipe
from beltsort.web.settings import WebSettings
from edge.cameras.settings import CameraSettings
from edge.journal.mqtt_settings import MqttSettings
from edge.journal.settings import JournalSettings
from edge.sim.settings import SimSettings
from edge.sorter.settings import SorterSettings
from edge.vision.settings import BeltSettings, SegmentationSettings
from models.base.errors import BeltsortError
from models.base.settings import ConfigPath, Settings
from models.defects.settings import InspectionSettings
from models.settings import ClassifierSettings

DEFAULT_FILE = Path("config.yaml")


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
