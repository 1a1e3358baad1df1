"""Which way of inspecting fits the options and what has been taught."""

from collections.abc import Sequence
from pathlib import Path

from beltsort.config import Config
from beltsort.inspecting.goldens import AgainstGoldens, pair_goldens
from beltsort.inspecting.parts import Untaught, WithModel
from beltsort.inspecting.photos import list_photos
from models.base.errors import BeltsortError
from models.defects.settings import CheckName, LabelInspection
from models.model import has_model


def settings_for(config: Config, label: str | None) -> LabelInspection:
    if label and label not in config.inspection:
        raise BeltsortError(
            f"`{label}` is not under `inspection` in the config.", "Add it, or leave out --label."
        )
    return config.inspection[label] if label else LabelInspection()


def choose_way(
    config: Config, source: Path, golden: Path | None, label: str | None, checks: Sequence[CheckName]
) -> AgainstGoldens | Untaught | WithModel:
    photos = list_photos(source)
    if not golden and not checks and has_model(config.model_file, config.classifier):
        return WithModel(config, photos, label)
    if not golden and not checks and len(config.inspection) == 1:
        label = next(iter(config.inspection))
    settings = settings_for(config, label)
    settings = settings.model_copy(update={"checks": tuple(checks) or settings.checks})
    if golden:
        return AgainstGoldens(config, pair_goldens(photos, source, golden), settings)
    if "template" in settings.checks or not (settings.checks or settings.gauges):
        raise BeltsortError(
            "There is no trained model, and no golden picture to compare with.",
            "Teach good parts, list them under `inspection` and run `beltsort train`; or give --golden; "
            "or give --check scratch or --check morphology, which need no teaching.",
        )
    return Untaught(config, photos, settings)
