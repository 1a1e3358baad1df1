"""The base of every section of the config."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Settings(BaseModel):
    """Bounded keys that refuse unknown names. A key's docstring is its entry in the config reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,  # a part number is a fine label
        defer_build=True,
    )


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """Resolve a path against the folder of the config file that is being read."""
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(beside_config)]
