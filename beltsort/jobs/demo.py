"""Teaches, trains and sorts on the simulator, by the same steps as on a real line."""

import itertools
import logging
import shutil
from pathlib import Path

import yaml

from beltsort.config import Config, WebSettings, load_config
from beltsort.jobs.replay import replay
from beltsort.jobs.simulate import run_simulated
from beltsort.jobs.teach import teach_camera
from beltsort.jobs.train import train_from
from beltsort.outputs import ANNOTATED_VIDEO, RUN_PARTS, Output, check_output
from beltsort.service.client import SOCKET_NAME
from beltsort.wiring import load_geometry
from edge.ownership import claim
from edge.sim.camera import open_sim
from models.base.errors import BeltsortError
from models.base.files import write_atomic
from models.samples.store import SampleStore

log = logging.getLogger(__name__)
TEMPLATE = Path(__file__).with_name("demo_config.yaml")
OWN_SAMPLES = "demo-samples.txt"
TAUGHT_PARTS = 50


def run_demo(folder: Path, web: WebSettings, live: bool) -> str:
    config = _start_afresh(folder, web, live)
    _teach(config)
    write_atomic(config.data_dir / OWN_SAMPLES, "\n".join(_work_in(config.data_dir)).encode())
    log.info("Training.")
    train_from(config)

    log.info("Sorting in real time, through a virtual sorter on a serial port.")
    if live:
        log.info("Ctrl-C stops it.")
        return str(run_simulated(config, folder / "parts.jsonl", browse=True))
    bins = str(run_simulated(config, folder / "parts.jsonl"))
    write_atomic(folder / "bins.txt", f"{bins}\n".encode())
    log.info("Replaying the same belt into a video.")
    replay(config, "sim", annotate=folder / "demo.mp4")
    return f"{bins}\n\nWatch it in {folder / 'demo.mp4'}. For the operator's page: beltsort demo --live"


def _start_afresh(folder: Path, web: WebSettings, live: bool) -> Config:
    file, text = folder / "config.yaml", TEMPLATE.read_text()
    ours = file.is_file() and file.read_bytes().startswith(text.splitlines()[0].encode())
    if not ours and (file.exists() or (folder / "data").exists()):
        raise BeltsortError(
            f"{folder} holds a config or data that the demo did not write.",
            "Choose another folder: beltsort demo --output FOLDER",
        )
    check_output(None, folder / "parts.jsonl", RUN_PARTS)
    if not ours:
        check_output(None, folder / "bins.txt", Output("demo", lambda path: False))
        check_output(None, folder / "demo.mp4", ANNOTATED_VIDEO)
    if live:
        text = "".join(line for line in text.splitlines(True) if not line.startswith("  parts:"))
    if web_keys := web.model_dump(mode="json", exclude_defaults=True):
        text += yaml.safe_dump({"web": web_keys})
    with claim(str(folder.absolute() / "data" / SOCKET_NAME)):  # not under a line that is running
        _clear(folder)
        write_atomic(file, text.encode())
    return load_config(file)


def _clear(folder: Path) -> None:
    """The last demo's files go. If anything was taught or calibrated there since, all of it is kept."""
    data, own = folder / "data", folder / "data" / OWN_SAMPLES
    if set(_work_in(data)) - set(own.read_text().splitlines() if own.exists() else ()):
        kept = next(each for n in itertools.count(1) if not (each := folder / f"kept-{n}").exists())
        write_atomic(kept / "config.yaml", (folder / "config.yaml").read_bytes())
        data.rename(kept / "data")
        log.warning("What was taught in %s is now in %s.", folder, kept)
    shutil.rmtree(data, ignore_errors=True)
    for name in ("parts.jsonl", "demo.mp4"):
        (folder / name).unlink(missing_ok=True)


def _work_in(data: Path) -> list[str]:
    folders = ("samples", "marked", "calibration", "recipes", "removed", "golden_kinds.npz")
    paths = (path for name in folders for path in (data / name, *(data / name).rglob("*")))
    return [ascii(str(path.relative_to(data))) for path in paths if path.is_file()]


def _teach(config: Config) -> None:
    """Good parts of one kind at a time are poured on the belt."""
    store, geometry = SampleStore(config.samples_dir), load_geometry(config)
    for seed, label in enumerate(config.inspection, 1):
        poured = {"in_view": 16, "single_file_mm": 0, "defective": 0, "parts": TAUGHT_PARTS}
        camera = open_sim(config.sim.model_copy(update={"kinds": [label], "seed": seed, **poured}))
        lesson = teach_camera(store, label, camera, geometry, config.segmentation)
        log.info("Taught %s from %d parts.", label, lesson.parts)
