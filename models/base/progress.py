"""Progress of long work, on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized

LOG_EVERY_S = 10.0


def progress[Item](items: Iterable[Item], doing: str, total: int | None = None) -> Iterator[Item]:
    """A bar in a terminal; a line now and then in a log."""
    if isinstance(items, Sized):
        total = len(items)
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import track

        yield from track(items, escape(doing), total, console=Console(stderr=True), transient=True)
        return
    logged = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - logged > LOG_EVERY_S:
            logged = time.monotonic()
            print(f"{doing}: {done}" + (f" of {total}" if total else ""), file=sys.stderr)
        yield item
