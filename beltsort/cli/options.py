"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None,
    typer.Option("-c", "--config", metavar="FILE", help="The config file. Default: ./config.yaml, if there."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
PartsOption = Annotated[
    Path | None, typer.Option("--parts", metavar="FILE", help="Write a line of JSON for each part.")
]
