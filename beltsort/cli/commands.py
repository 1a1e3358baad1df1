"""Gathers every command under one name."""

import logging
from typing import Annotated

import typer

from beltsort import __version__
from beltsort.cli import calibrate, inspect, restore, run, setup, teach, train

app = typer.Typer(
    description="Sorts parts on a conveyor with a camera. Start with `beltsort demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (setup, calibrate, teach, train, inspect, restore, run):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"beltsort {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, description="Print the version."),
    ] = False,
) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    for package in ("beltsort", "calibration", "edge", "models"):
        logging.getLogger(package).setLevel(logging.INFO)
