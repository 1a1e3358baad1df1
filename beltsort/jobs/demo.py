"""Teaches, trains and sorts on the simulator, by the same steps as on a real line."""

import logging
import shutil
from pathlib import Path

import yaml

from beltsort.config import Config, WebSettings, load_config
from beltsort.jobs.replay import replay
from beltsort.jobs.simulate import run_simulated
from beltsort.jobs.teach import teach_camera
from beltsort.jobs.train import train_from
from beltsort.service.client import SOCKET_NAME
from beltsort.wiring import load_geometry
from edge.ownership import claim
from edge.sim.camera import open_sim
from models.base.errors import BeltsortError
from models.base.files import write_atomic
from models.samples.store import SampleStore

log = logging.getLogger(__name__)
TEMPLATE = Path(__file__).with_name("demo_config.yaml")
TAUGHT_PARTS = 50


def run_demo(folder: Path, web: WebSettings, live: bool) -> str:
    config = _start_afresh(folder, web, live)
    _teach(config)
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
    if live:
        text = "".join(line for line in text.splitlines(True) if not line.startswith("  parts:"))
    if web_keys := web.model_dump(mode="json", exclude_defaults=True):
        text += yaml.safe_dump({"web": web_keys})
    with claim(str(folder.absolute() / "data" / SOCKET_NAME)):  # not under a line that is running
        shutil.rmtree(folder / "data", ignore_errors=True)
        write_atomic(file, text.encode())
    return load_config(file)


def _teach(config: Config) -> None:
    """Good parts of one kind at a time are poured on the belt."""
    store, geometry = SampleStore(config.samples_dir), load_geometry(config)
    for seed, label in enumerate(config.inspection, 1):
        poured = {"in_view": 16, "single_file_mm": 0, "defective": 0, "parts": TAUGHT_PARTS}
        camera = open_sim(config.sim.model_copy(update={"kinds": [label], "seed": seed, **poured}))
        lesson = teach_camera(store, label, camera, geometry, config.segmentation)
        log.info("Taught %s from %d parts.", label, lesson.parts)
