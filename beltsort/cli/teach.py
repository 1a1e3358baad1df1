"""`teach` and `samples`."""

import typer

app = typer.Typer()
