import sys
from pathlib import Path

# `python -m` puts the user's folder first, where `models` or `calibration` may be something else.
if sys.path[0] == str(Path.cwd()) != str(Path(__file__).resolve().parents[1]):
    sys.path.pop(0)

from beltsort.cli.app import main

main()
