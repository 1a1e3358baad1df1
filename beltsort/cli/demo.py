"""`demo`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from beltsort.cli.options import ConfigOption

app = typer.Typer()


@app.command()
def demo(
    config: ConfigOption = None,
    live: Annotated[
        bool, typer.Option("--live", help="Go on sorting, and serve the operator's page.")
    ] = False,
    output: Annotated[Path, typer.Option(metavar="FOLDER", help="Where its files go.")] = Path("demo-output"),
) -> None:
    """Teach, train and sort on a simulated belt. Of your config it takes only the `web` section."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its matrices are small: more threads only spin
    from beltsort.config import load_config
    from beltsort.demo import run_demo

    print(run_demo(output, load_config(config).web, live))
