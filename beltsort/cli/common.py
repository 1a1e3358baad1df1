"""What several commands share: options, and reminders of what is still to do."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from models.base.errors import BeltsortError

if TYPE_CHECKING:
    from beltsort.config import Config

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "-c", "--config", metavar="FILE", description="The config file. Default: ./config.yaml, if there."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", description="Print JSON, for scripts.")]
PartsOption = Annotated[
    Path | None, typer.Option("--parts", metavar="FILE", description="Write a line of JSON for each part.")
]


def remind_of_routing(config: Config) -> None:
    from edge.sorter.settings import REJECT
    from models.model import load_model

    if not config.sorter.gates:
        return
    taken = set(config.sorter.end_takes).union(*(gate.takes for gate in config.sorter.gates)) - {REJECT}
    with suppress(BeltsortError):  # a network may be trained where it cannot run
        labels = set(load_model(config.model_file, config.classifier).labels)
        if unrouted := ", ".join(sorted(labels - taken)):
            _say(f"No gate takes {unrouted}, so those are rejected until a `takes` in the config names them.")
        if untaught := ", ".join(sorted(taken - labels)):
            _say(
                f"The model lacks {untaught}, so the line refuses it. Teach that, or remove it from `takes`."
            )


def remind_to_reload(config: Config, *, any_recipe: bool = False) -> None:
    from beltsort.service.client import ask

    with suppress(BeltsortError, OSError):
        if ask(config.data_dir, "status")["recipe"] == config.recipe or any_recipe:
            _say("The running line goes on as it was, until: beltsort reload")


def _say(text: str) -> None:
    sys.stdout.flush()  # so that it follows the result in a pipe too
    print(text, file=sys.stderr)
