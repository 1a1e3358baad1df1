"""The config that joins every package's settings."""

from pathlib import Path

from pydantic import Field, PrivateAttr

from beltsort.config_file import read_settings
from beltsort.web.settings import WebSettings
from edge.cameras.settings import CameraSettings
from edge.journal.mqtt_settings import MqttSettings
from edge.journal.settings import JournalSettings
from edge.sim.settings import SimSettings
from edge.sorter.settings import SorterSettings
from edge.vision.settings import BeltSettings, SegmentationSettings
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
    journal: JournalSettings = Field(default_factory=JournalSettings)
    web: WebSettings = Field(default_factory=WebSettings)
    mqtt: MqttSettings = Field(default_factory=MqttSettings)
    sim: SimSettings = Field(default_factory=SimSettings)

    _file: Path | None = PrivateAttr(None)

    @property
    def file(self) -> Path | None:
        """Where it was read from."""
        return self._file

    @property
    def samples_dir(self) -> Path:
        return self.data_dir / "samples"

    @property
    def model_file(self) -> Path:
        return self.data_dir / "model.npz"

    @property
    def calibration_dir(self) -> Path:
        return self.data_dir / "calibration"

    @property
    def journal_dir(self) -> Path:
        return self.data_dir / "journal"


def load_config(file: Path | None) -> Config:
    """The given file; else ./config.yaml; else the defaults."""
    if file is None and not DEFAULT_FILE.exists():
        return Config()
    file = file or DEFAULT_FILE
    config = read_settings(Config, file)
    config._file = file
    return config
