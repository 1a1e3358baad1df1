"""What the journal costs the line, and how fast it is read at millions of records."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from edge.journal import writer
from edge.journal.reader import JournalReader
from edge.journal.report import utc_text
from edge.journal.settings import JournalSettings
from edge.parts import PartRecord, Reason, SortedPart

PARTS_PER_S = 5
SIZES = (200_000, 2_000_000)
OUTCOMES: list[tuple[str | None, Reason | None, str | None]] = [
    *((f"kind-{kind}", None, f"gate-{kind}") for kind in range(8)),
    (None, "unknown", None),
    ("kind-0", "too_close", None),
]
READINGS: dict[str, Callable[[JournalReader], object]] = {
    "the last 8 h": lambda journal: journal.summary(time.time() - 8 * 3600),
    "everything": lambda journal: journal.summary(),
    "the page's chart": lambda journal: journal.history(time.time() - 3600, 60, 60),
}


def fill(folder: Path, parts: int) -> tuple[float, float]:
    """CPU seconds in the loop's thread, and in the journal's."""
    writer.WRITE_EVERY_S = 0.01  # hurried, to write days in seconds
    journal = writer.Journal(folder, JournalSettings())
    journal.use("default", "0123abcd")
    start_s, loop_s, others_s = (
        time.time() - parts / PARTS_PER_S,
        0.0,
        time.thread_time() - time.process_time(),
    )
    for first in range(0, parts, 10_000):
        batch = []
        for n in range(first, first + 10_000):
            label, reason, gate = OUTCOMES[n % len(OUTCOMES)]
            t = n / PARTS_PER_S + 0.013
            values = (t, 640.0, 311.7, label, 0.98, reason, gate, t + 1.1, 12.3, 8.1, "svm-20270102-0123abcd")
            batch.append(SortedPart(PartRecord(n, utc_text(start_s + t), *values), ()))
        began_s = time.thread_time()
        journal.add(batch)
        loop_s += time.thread_time() - began_s
        while journal._entries:
            time.sleep(0.005)
    journal.close()
    return loop_s, others_s + time.process_time() - time.thread_time()


def cpu_ms(folder: Path, read: Callable[[JournalReader], object]) -> float:
    began_s = time.process_time()
    with JournalReader(folder) as journal:
        read(journal)
    return 1000 * (time.process_time() - began_s)


def main() -> None:
    for parts in SIZES:
        with tempfile.TemporaryDirectory() as home:
            folder = Path(home, "data", "journal")
            loop_s, journal_s = fill(folder, parts)
            size_bytes = sum(path.stat().st_size for path in folder.iterdir())
            print(f"{parts:,} records, {size_bytes / parts:.0f} bytes each")
            print(f"  a record, in the loop: {1e6 * loop_s / parts:.1f} µs")
            print(f"  a record, to write: {1e6 * journal_s / parts:.1f} µs")
            for name, read in READINGS.items():
                print(f"  {name}: {cpu_ms(folder, read):.1f} ms")
            before = os.times()
            command = [sys.executable, "-m", "beltsort", "report", "--since", "all"]
            subprocess.run(command, cwd=home, check=True, stdout=subprocess.DEVNULL)
            print(f"  `report --since all`: {sum(os.times()[2:4]) - sum(before[2:4]):.2f} s of CPU")


if __name__ == "__main__":
    main()
