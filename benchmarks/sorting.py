"""The commands themselves: `teach` from fasteners/train, `train`, then `run` in real time over a pty.

The belt carries cut-outs of fasteners/test. The virtual sorter's table of bins is the result.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds fasteners/")
    parser.add_argument("--parts", type=int, default=500, help="how many parts")
    parser.add_argument("--seed", type=int, default=0, help="picks the parts")
    parser.add_argument("--belt", default="green", help="the simulated belt")
    options = parser.parse_args()
    fasteners = options.data.resolve() / "fasteners"
    kinds = sorted(path for path in (fasteners / "train").iterdir() if path.is_dir())
    sim = {"photos": str(fasteners / "test"), "speed_mm_s": 290, "in_view": 6, "single_file_mm": 20}
    gates = [{"name": k.name, "takes": [k.name], "distance_mm": 200 + 60 * n} for n, k in enumerate(kinds)]
    config = {
        "camera": {"source": "sim"},
        "sim": sim | {"parts": options.parts, "seed": options.seed, "belt": options.belt},
        "sorter": {"port": "sim", "gates": gates},
    }
    with TemporaryDirectory() as folder:

        def beltsort(*arguments: str | Path, result: bool = False) -> None:
            command = [sys.executable, "-m", "beltsort", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=None if result else sys.stderr)

        Path(folder, "config.yaml").write_text(yaml.safe_dump(config))
        for kind in kinds:
            beltsort("teach", kind.name, kind)
        beltsort("train")
        beltsort("run", result=True)


if __name__ == "__main__":
    main()
