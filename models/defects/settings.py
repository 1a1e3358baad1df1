"""The `inspection` section of the config."""

from typing import Literal

InspectionSettings = dict[str, list[Literal["template", "morphology", "scratch"]]]
