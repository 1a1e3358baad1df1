"""`cameras` and `record`."""

import typer

app = typer.Typer()
