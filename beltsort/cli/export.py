"""`export`."""

from pathlib import Path
from typing import Annotated

import typer

from beltsort.cli.options import ConfigOption

app = typer.Typer()


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    pictures: Annotated[int, typer.Option(min=2, max=100_000, help="How many scenes to compose.")] = 1000,
    config_file: ConfigOption = None,
) -> None:
    """Write the samples as a YOLO data set. Every box is filled in."""
    from beltsort.config import load_config
    from models.detectors.dataset import export_dataset
    from models.samples.store import SampleStore

    store = SampleStore(load_config(config_file).samples_dir)
    export_dataset(store.load(), store.belts(), folder, pictures)
    print(f"Wrote {pictures} pictures with their boxes, described in {folder / 'data.yaml'}")
