"""`calibrate` and its sub-commands."""

import typer

app = typer.Typer()
