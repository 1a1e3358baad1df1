"""`replay`, `run`, the commands that talk to a running line, and `report`."""

import json
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from beltsort.cli.common import ConfigOption, JsonOption, PartsOption

app = typer.Typer()


@app.command()
def replay(
    video: Annotated[str, typer.Argument(metavar="VIDEO", description="A video, or a folder of its frames.")],
    config: ConfigOption = None,
    parts: PartsOption = None,
    annotate: Annotated[
        Path | None, typer.Option(metavar="FILE", description="Write a video with outlines and labels.")
    ] = None,
    expect: Annotated[
        Path | None,
        typer.Option(metavar="FILE", description="Fail if the parts differ from this parts file."),
    ] = None,
    stages: Annotated[
        Path | None, typer.Option(metavar="FOLDER", description="Write pictures of each stage of the vision.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the line on a recording, at full speed, firing nothing."""
    from beltsort.config import load_config
    from beltsort.jobs import replay as replaying
    from beltsort.jobs.replay import differences
    from beltsort.sinks.parts_file import read_parts
    from models.base.errors import BeltsortError

    expected = read_parts(expect) if expect else []
    if expect and parts and parts.exists() and parts.samefile(expect):
        raise BeltsortError(f"Writing {parts} would destroy the expected parts.", "Choose another name.")
    replayed = replaying.replay(
        load_config(config), video, parts_file=parts, annotate=annotate, stages=stages
    )
    print(replaying.as_json(replayed) if as_json else replaying.summarise(replayed))
    if expect:
        changed = differences(expected, replayed.records)
        verdict = (
            f"{len(changed)} differ from {expect}." if changed else f"All {len(expected)} are as in {expect}."
        )
        print("", *changed, verdict, sep="\n", file=sys.stderr if as_json else sys.stdout)
        raise typer.Exit(1 if changed else 0)


@app.command()
def run(config: ConfigOption = None, parts: PartsOption = None) -> None:
    """Run the line, until SIGTERM or Ctrl-C. SIGHUP reloads it."""
    # They wait until `serve` can answer them.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
    from beltsort.config import load_config
    from beltsort.outputs import RUN_PARTS, check_output
    from beltsort.service.readiness import stop_if_hopeless
    from beltsort.service.run import serve
    from beltsort.service.status import describe_counts
    from beltsort.service.systemd import log_for_journald

    log_for_journald()
    with stop_if_hopeless(config):
        settings = load_config(config)
        if parts:
            check_output(settings, parts, RUN_PARTS)
        if settings.sorter.port == "sim":
            from beltsort.jobs.simulate import run_simulated

            print(run_simulated(settings, parts))
        else:
            print(describe_counts(serve(settings, parts_file=parts)))


@app.command()
def status(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show a running line's state, faults and counts."""
    from beltsort.service.client import ask_line
    from beltsort.service.status import describe_status

    answer = ask_line(config, "status")
    print(json.dumps(answer) if as_json else describe_status(answer))


@app.command()
def reset(config: ConfigOption = None) -> None:
    """Clear latched faults, whether or not the line is running."""
    from beltsort.service.client import reset_command
    from beltsort.service.status import describe_reset

    print(describe_reset(reset_command(config)))


@app.command()
def recipe(
    name: Annotated[
        str | None, typer.Argument(description="The recipe to change to.", metavar="NAME")
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the recipes, or change to one. The line need not be running."""
    from beltsort.service.client import recipe_command
    from beltsort.service.status import describe_recipes

    answer = recipe_command(config, name)
    print(json.dumps(answer) if as_json else describe_recipes(answer))


@app.command()
def reload(config: ConfigOption = None) -> None:
    """Give a running line its new config, calibration and model. If one is bad, it keeps the old."""
    from beltsort.service.client import ask_line

    answer = ask_line(config, "reload")
    print(f"Reloaded: recipe {answer['recipe']}, model {answer['model'] or 'none'}.")


@app.command()
def close_gates(config: ConfigOption = None) -> None:
    """Close every gate, after a line was killed. The service does this by itself."""
    from beltsort.config import DEFAULT_RECIPE, load_config
    from edge.sorter.timer import make_safe

    sorter = load_config(config, DEFAULT_RECIPE).sorter
    make_safe(sorter)
    print("Every gate is closed." if sorter.gates and sorter.port else "The config has no gates on a port.")


@app.command()
def report(
    since: Annotated[
        str,
        typer.Option(metavar="TIME", description="Such as 8h, 7d, 06:00, today, all or '2027-01-31 06:00'."),
    ] = "8h",
    until: Annotated[str, typer.Option(metavar="TIME", description="Written like --since.")] = "now",
    as_csv: Annotated[bool, typer.Option("--csv", description="Print CSV, for a spreadsheet.")] = False,
    as_json: JsonOption = False,
    parts: PartsOption = None,
    config_file: ConfigOption = None,
) -> None:
    """Sum up counts, rejects and faults for a period."""
    from beltsort.config import load_config
    from beltsort.outputs import REPORT_PARTS, check_output, replacing
    from edge.journal import report as forms
    from edge.journal.reader import JournalReader
    from models.base.files import naming

    if as_csv and as_json:
        raise typer.BadParameter("Choose one of --csv and --json.")
    config = load_config(config_file)
    if parts:
        check_output(config, parts, REPORT_PARTS)
    with JournalReader(folder := config.journal_dir) as journal:
        since_s, until_s = journal.period(since, until)
        summary, span_s = journal.summary(since_s, until_s), journal.span_s()
        if parts:
            with (
                replacing(parts, REPORT_PARTS) as draft,
                naming(draft),
                draft.open("w", encoding="utf-8") as file,
            ):
                written = sum(bool(file.write(json.dumps(r) + "\n")) for r in journal.parts(since_s, until_s))
            if written < summary.parts:
                print(f"Only {written:,} of the records are still kept: see journal.max_mb.", file=sys.stderr)
    if span_s is None:
        print(f"The journal in {folder} is empty. `beltsort run` writes it.", file=sys.stderr)
    elif not summary.parts:
        print("The journal goes from {} to {}.".format(*map(forms.local_text, span_s)), file=sys.stderr)
    if as_json:
        print(json.dumps(summary.as_json()))
    else:
        print(forms.as_csv(summary) if as_csv else forms.as_table(summary) + "\n", end="")
