"""`init`."""

from pathlib import Path

import typer

from beltsort.cli.options import ConfigOption
from models.base.errors import BeltsortError

app = typer.Typer()
TEMPLATE = Path(__file__).parents[1] / "config_template.yaml"


@app.command()
def init(config: ConfigOption = None) -> None:
    """Write a commented config.yaml."""
    file, text = config or Path("config.yaml"), TEMPLATE.read_bytes()
    if file.exists() and file.read_bytes() != text:
        raise BeltsortError(f"{file} is already there.", "Edit it, or name another file with --config.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text)
    print(f"Wrote {file}. Set camera.source in it, then run: beltsort calibrate")
