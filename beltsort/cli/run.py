"""`run`, and the commands that talk to a running line."""

import json
import signal
from typing import Annotated

import typer

from beltsort.cli.options import ConfigOption, JsonOption, PartsOption

app = typer.Typer()


@app.command()
def run(config: ConfigOption = None, parts: PartsOption = None) -> None:
    """Run the line, until SIGTERM or Ctrl-C. SIGHUP reloads it."""
    # They wait until `serve` can answer them.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
    from beltsort.cli.refusal import stop_if_hopeless
    from beltsort.config import load_config
    from beltsort.service.serve import serve
    from beltsort.service.status_text import describe_counts
    from beltsort.service.systemd import log_for_journald

    log_for_journald()
    with stop_if_hopeless(config):
        settings = load_config(config)
        if settings.sorter.port == "sim":
            from beltsort.rehearsal import rehearse

            print(rehearse(settings, parts))
        else:
            print(describe_counts(serve(settings, parts_file=parts)))


@app.command()
def status(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show a running line's state, faults and counts."""
    from beltsort.service.remote import ask_line
    from beltsort.service.status_text import describe_status

    answer = ask_line(config, "status")
    print(json.dumps(answer) if as_json else describe_status(answer))


@app.command()
def reset(config: ConfigOption = None) -> None:
    """Clear latched faults, whether or not the line is running."""
    from beltsort.service.remote import reset_command
    from beltsort.service.status_text import describe_reset

    print(describe_reset(reset_command(config)))


@app.command()
def recipe(
    name: Annotated[str | None, typer.Argument(help="The recipe to change to.", metavar="NAME")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the recipes, or change to one. The line need not be running."""
    from beltsort.service.remote import recipe_command
    from beltsort.service.status_text import describe_recipes

    answer = recipe_command(config, name)
    print(json.dumps(answer) if as_json else describe_recipes(answer))


@app.command()
def reload(config: ConfigOption = None) -> None:
    """Give a running line its new config, calibration and model. If one is bad, it keeps the old."""
    from beltsort.service.remote import ask_line

    answer = ask_line(config, "reload")
    print(f"Reloaded: recipe {answer['recipe']}, model {answer['model'] or 'none'}.")


@app.command()
def close_gates(config: ConfigOption = None) -> None:
    """Close every gate, after a line was killed. The service does this by itself."""
    from beltsort.config import load_config
    from beltsort.recipes import DEFAULT_RECIPE
    from edge.sorter.visit import make_safe

    sorter = load_config(config, DEFAULT_RECIPE).sorter
    make_safe(sorter)
    print("Every gate is closed." if sorter.gates and sorter.port else "The config has no gates on a port.")
