"""How long each command takes when it has next to nothing to do, once the kernels are compiled."""

import argparse
import os
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from beltsort.config import load_config
from beltsort.jobs.self_test import SCENE, teach_and_train
from benchmarks.markdown import header, row
from edge.sim.camera import SimCamera

CONFIG = """\
camera: {source: sim}
sim: {size: [640, 360], mm_per_px: 0.5, kinds: [screw, coin]}
inspection: {coin: [template]}
web: {listen: "127.0.0.1:0"}
"""
BELTSORT = [sys.executable, "-m", "beltsort"]
ALONE = [
    "--help",
    "--version",
    "init -c new.yaml",
    "cameras",
    "replay frame.avi",
    "evaluate photos",
    "inspect photos/coin/1.png",
    "teach coin photos/coin -c other.yaml",
    "samples list",
    "train",
    "calibrate board",
    "report",
]
WITH_A_LINE = ["status", "reset", "recipe", "reload"]


def prepare(folder: Path) -> None:
    (folder / "config.yaml").write_text(CONFIG)
    (folder / "other.yaml").write_text("data_dir: other")
    teach_and_train(load_config(folder / "config.yaml"), SCENE)
    frame = next(iter(SimCamera(replace(SCENE, kinds=["coin"], loaded=True, in_view=2))))
    (folder / "photos/coin").mkdir(parents=True)
    cv2.imwrite(str(folder / "photos/coin/1.png"), frame.image)
    video = cv2.VideoWriter(str(folder / "frame.avi"), cv2.VideoWriter.fourcc(*"MJPG"), SCENE.fps, SCENE.size)
    video.write(frame.image)
    video.release()


@contextmanager
def running_line(folder: Path) -> Iterator[None]:
    """Entered when the line tells systemd, whom we play, that it is ready."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := f"\0beltsort-start-up-{os.getpid()}")
        systemd.settimeout(300)
        environment = {**os.environ, "NOTIFY_SOCKET": f"@{address[1:]}"}
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            [*BELTSORT, "run"], cwd=folder, env=environment, stdout=quiet, stderr=quiet
        ) as line:
            try:
                systemd.recv(1000)
                yield
            finally:
                line.terminate()


def start_line(folder: Path) -> float:
    with running_line(folder):
        return time.monotonic()


def command(folder: Path, arguments: str) -> float:
    subprocess.run([*BELTSORT, *arguments.split()], cwd=folder, capture_output=True, check=True)
    shutil.rmtree(folder / "other", ignore_errors=True)
    return time.monotonic()


def time_it(name: str, work: Callable[[], float], runs: int) -> None:
    """`work` returns the time at which it was done."""

    def cpu_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times_s = []
    for _ in range(runs + 1):
        began_t, began_cpu_s = time.monotonic(), cpu_s()
        times_s.append((work() - began_t, cpu_s() - began_cpu_s))
    row(name, *(f"{statistics.median(column[1:]):.2f} s" for column in zip(*times_s, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with TemporaryDirectory() as name:
        prepare(folder := Path(name))
        header("Command", "Wall, median", "CPU")
        time_it("`run`, until it is ready", partial(start_line, folder), runs)
        for arguments in ALONE:
            time_it(f"`{arguments}`", partial(command, folder, arguments), runs)
        with running_line(folder):
            for arguments in WITH_A_LINE:
                time_it(f"`{arguments}`", partial(command, folder, arguments), runs)


if __name__ == "__main__":
    main()
