"""Kills each writing command, and fills its disk, at every one of its writes. It takes some minutes."""

import tempfile

from tests.storage_campaign import COMMANDS, run_campaign

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        result = run_campaign(folder)
    for trouble, count in result["trials"].items():
        print(f"{count} runs of {len(COMMANDS)} commands: {trouble}")
    print(f"{len(result['harm'])} did harm", *result["harm"], sep="\n")
