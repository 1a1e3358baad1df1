"""The fault campaign: `python -m benchmarks.sorter_faults [PARTS]`, in simulated time."""

import logging
import sys

from tests.sorter_rig.campaign import LINKS, campaign


def main() -> None:
    logging.disable()
    parts = int(sys.argv[1]) if sys.argv[1:] and sys.argv[1].isdigit() else 100_000
    print(
        "| Link | Mishaps | In its bin | Wrong good bin | Of those, no alarm | Longest opening | Stuck ",
        end="",
    )
    print("| Record names another bin | `fault`, yet in its bin | No record |\n" + "|---" * 10 + "|")
    for link in LINKS:
        tally = campaign(link, parts)
        longest = f"{tally.longest_open_s:.2f} s" if tally.longest_open_s else ""
        cells = [link, tally.mishaps.total(), tally.sorted_right, len(tally.wrong), tally.unflagged, longest]
        cells += [tally.stuck, len(tally.disagree), tally.unsure, tally.no_record]
        print("|", " | ".join(f"{c:,}" if isinstance(c, int) else c for c in cells), "|", flush=True)


if __name__ == "__main__":
    main()
