"""Kills each writing command, or fills its disk, at one write after another, and looks at what is left.

It forks, so `run_campaign` gives it a process of its own.
"""

import errno
import hashlib
import itertools
import json
import logging
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from beltsort.cli.app import main as beltsort
from beltsort.config import load_config
from edge.calibration import load_calibration
from edge.journal.reader import JournalReader
from models.model import read_model
from models.samples.store import SampleStore

STORED = Path(__file__).parent / "stored" / "version-1"
COMMANDS = [
    "teach disc photos",
    "samples remove coin --all",
    "samples relabel coin token",
    "restore 1",
    "train",
    "train --restore",
    "calibrate forget gates",
    "calibrate undo",
    "calibrate board",
    "recipe spare",
    "report --since all --parts kept.jsonl",
    "replay shift.avi --parts parts.jsonl --annotate seen.mp4",
    "record new.avi",
    "init -c new.yaml",
    "export set --pictures 2",
    "mark photos --golden golden.png",
    "inspect photos --golden golden.png",
]
CHANGES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir")
TROUBLES = ("killed at a write", "killed at a random moment", "disk full from a write on")


def prepare(station):
    """The stored station, with two models, a removed part, and photos to teach."""
    shutil.copytree(STORED, station, ignore=shutil.ignore_patterns("recipe*"))
    os.chdir(station)
    Path("config.yaml").write_text("camera: {source: shift.avi}\nrecipes: {spare: {}}\n")
    Path("photos").mkdir()
    for n in range(2):
        photo = np.random.default_rng(n).normal(60, 2, (160, 384, 3)).astype(np.uint8)
        cv2.imwrite(f"photos/{n}.png", cv2.circle(photo, (190, 80), 20 + n, (200, 200, 200), -1))
    cv2.imwrite("golden.png", cv2.circle(photo, (190, 80), 21, (60, 60, 60), -1))
    Path("photos/defects.csv").write_text(
        "file,kind,x,y,w,h\n0.png,spot,165,55,50,50\n1.png,spot,165,55,50,50\n"
    )
    store = SampleStore(Path("data/samples"))
    for label, parts in store.index().items():
        for part in list(parts)[5:]:
            store.remove(label, part)
    assert run_here("train") == 0


def run_here(command):
    sys.argv = ["beltsort", *command.split()]
    try:
        beltsort()
    except SystemExit as end:
        if isinstance(end.code, str):
            print(end.code, file=sys.stderr)
        return 1 if end.code else 0
    return 0


def run_troubled(command, trouble, when):
    """In a fork. Gives its exit status, what it said, and how often it began to change the disk."""
    heard, said = os.pipe()
    if not (child := os.fork()):
        writes = itertools.count(1)

        def watch(event, arguments):
            if event in CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
                os.write(2, b"\0")
                if trouble in (TROUBLES[0], TROUBLES[2]) and next(writes) >= when:
                    if trouble == TROUBLES[0]:
                        os.kill(os.getpid(), signal.SIGKILL)
                    resource.setrlimit(resource.RLIMIT_FSIZE, (60, 60))  # the kernel then cuts writes short
                    if event == "os.mkdir" and not Path(arguments[0]).exists():
                        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), arguments[0])

        status = 2
        try:
            os.dup2(said, 1), os.dup2(said, 2)
            sys.addaudithook(watch)
            status = run_here(command)
        except BaseException:
            logging.exception("It crashed")
        os._exit(status)
    os.close(said)
    if trouble == TROUBLES[1]:
        time.sleep(when)
        os.kill(child, signal.SIGKILL)
    with os.fdopen(heard, errors="replace") as stream:
        text = stream.read()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), text.replace("\0", ""), text.count("\0")


def work():
    """The content of every sample, model, calibration and recording, wherever it lies."""
    files = (path for path in Path().rglob("*") if path.suffix in (".png", ".npz", ".avi", ".sqlite"))
    names = {load_calibration(Path("data/calibration")).name}
    names |= {path.stem for path in Path("data/calibration/history").glob("*.yaml")}
    return names | {hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def harm(before, status, said):
    if "Traceback" in said or status not in (0, 1, -signal.SIGKILL):
        return f"a crash: {said[-600:]}"
    if status == 1 and not any(f": {os.strerror(n)}." in said for n in (errno.EFBIG, errno.ENOSPC)):
        return f"a message that names no file: {said[-300:]}"
    try:
        config = load_config(None, "default")
        load_config(None)
        read_model(config.model_file), read_model(Path("data/model.previous.npz"))
        store = SampleStore(config.samples_dir)
        listed = sum(len(paths) for parts in store.index().values() for paths in parts.values())
        assert sum(len(sample.views) for sample in store.load()) == listed, "a sample is torn"
        with JournalReader(config.journal_dir) as journal:
            assert journal.summary(*journal.period("all")).parts == 8
        return f"{len(lost)} files are lost" if (lost := before - work()) else None
    except Exception as error:
        return f"it does not open: {error}"


def campaign(folder, trials, commands):
    """With `trials` of 0, at every write. Gives the number of trials of each trouble, and the harm done."""
    prepare(pristine := folder / "pristine")
    before, rng, counts, harms = work(), random.Random(0), dict.fromkeys(TROUBLES, 0), []

    def afresh():
        os.chdir(folder)
        shutil.rmtree("station", ignore_errors=True)
        os.chdir(shutil.copytree(pristine, folder / "station"))

    for command in commands:
        afresh()
        assert run_here(command) == 0, command  # and the forks find it imported and compiled
        afresh()
        started = time.monotonic()
        writes = range(1, run_troubled(command, None, 0)[2] + 1)
        moments = [rng.uniform(0, time.monotonic() - started) for _ in range(trials or 10)]
        some = rng.sample(writes, min(trials or len(writes), len(writes)))
        for trouble, whens in zip(TROUBLES, (some, moments, some), strict=True):
            for when in whens:
                afresh()
                counts[trouble] += 1
                if found := harm(before, *run_troubled(command, trouble, when)[:2]):
                    harms.append(f"{command}, {trouble} ({when}): {found}")
    return {"trials": counts, "harm": harms}


def run_campaign(folder, trials=0, commands=COMMANDS):
    command = [sys.executable, "-m", __name__, str(folder), str(trials), *commands]
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
    env = os.environ | one_thread | {"PYTHONWARNINGS": "ignore"}
    done = subprocess.run(command, cwd=Path(__file__).parents[1], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    print(json.dumps(campaign(Path(sys.argv[1]).absolute(), int(sys.argv[2]), sys.argv[3:])))
