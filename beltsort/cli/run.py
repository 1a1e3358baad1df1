"""`run`, and the commands that talk to a running line."""

import typer

app = typer.Typer()
