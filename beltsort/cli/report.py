"""`report`."""

import json
import sys
from datetime import datetime
from typing import Annotated

import typer

from beltsort.cli.options import ConfigOption, JsonOption, PartsOption

app = typer.Typer()


@app.command()
def report(
    since: Annotated[
        str, typer.Option(metavar="TIME", help="Such as 8h, 7d, 06:00, today, all or '2027-01-31 06:00'.")
    ] = "8h",
    until: Annotated[str, typer.Option(metavar="TIME", help="Written like --since.")] = "now",
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    as_json: JsonOption = False,
    parts: PartsOption = None,
    config_file: ConfigOption = None,
) -> None:
    """Sum up counts, rejects and faults for a period."""
    from beltsort.config import load_config
    from edge.journal import report as forms
    from edge.journal.periods import parse_period
    from edge.journal.reader import JournalReader

    if as_csv and as_json:
        raise typer.BadParameter("Choose one of --csv and --json.")
    since_s, until_s = parse_period(since, until, datetime.now())
    folder = load_config(config_file).journal_dir
    with JournalReader(folder) as journal:
        summary, span_s = journal.summary(since_s, until_s), journal.span_s()
        if parts:
            parts.parent.mkdir(parents=True, exist_ok=True)
            with parts.open("w", encoding="utf-8") as file:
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
