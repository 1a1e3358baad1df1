"""Every back end side by side, taught from the photos in fasteners/train and tested on fasteners/test."""

import json
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from beltsort.config import Config
from beltsort.jobs.teach import teach_from
from beltsort.jobs.train import read_labelled, train_from
from benchmarks.markdown import explain, header, row, share
from benchmarks.race import PRODUCT, command_line, compare
from edge.sim.scene import Scene
from models.backends import Backend
from models.evaluation.scores import score
from models.model import load_model
from models.samples.store import SampleStore, list_labelled
from tests.taught_line import at_speed, config_of


def trained(folder: Path, samples: Path, backend: str) -> float:
    """Trains a model in the folder unless it has one, and gives the CPU seconds that it took."""
    note = folder / "training.json"
    if not note.exists():
        config = Config.model_validate({"data_dir": folder, "classifier": {"backend": backend}})
        folder.mkdir(exist_ok=True)
        config.samples_dir.unlink(missing_ok=True)
        config.samples_dir.symlink_to(samples.resolve())
        began = time.process_time()
        train_from(config)
        note.write_text(json.dumps(time.process_time() - began))
    return json.loads(note.read_text())


def main() -> None:
    parser = command_line(__doc__, [*get_args(Backend), "yolo/float"], parts=500)
    parser.add_argument("data", type=Path, help="the folder that holds fasteners/")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep samples and models between runs")
    parser.add_argument("--strangers", action="store_true", help="mix in untaught keys, coins and rods")
    options = parser.parse_args()
    photos = options.data / "fasteners"
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        plain = Config.model_validate({"data_dir": folder, "belt": {"mm_per_px": Scene().mm_per_px}})
        if not SampleStore(plain.samples_dir).index():
            for label in list_labelled(photos / "train"):
                teach_from(plain, label, [str(photos / "train" / label)], None, False)
        cases = read_labelled(plain, photos / "test", False)
        cutouts = {case.label: [] for case in cases}
        for case in cases:
            cutouts[case.label] += case.sample.views
        scene = Scene(belt="green", kinds=sorted(cutouts), cutouts=cutouts, seed=options.seed)
        scene = at_speed(replace(scene, touching=2 / 3, count=options.parts), 24)
        if options.strangers:
            scene = at_speed(replace(scene, kinds=[*scene.kinds, "key", "coin", "rod"]), 60)
        header(
            *("Back end", "Frames right", "Parts wrong", "Parts unlabelled"),
            *("Touching: found", "wrong", "unlabelled", "ms a part", "MB", "Training, s"),
        )
        for name in options.rows:
            backend, _, exact = name.partition("/")
            train_s = trained(folder / backend, plain.samples_dir, backend)
            classifier = {"backend": backend, "deep": {"provider": "cpu" if exact else None}}
            config = config_of(scene, folder / backend, classifier=classifier)
            recogniser = load_model(config.model_file, config.classifier).recogniser
            alone = score(name, recogniser, cases, config.model_file.stat().st_size).summary()
            belt = compare(scene, config, 0)[PRODUCT]
            row(
                f"`{name}`",
                share(alone["images_right"], alone["images"]),
                *(f"{alone[count]}/{alone['parts']}" for count in ("wrong", "unlabelled")),
                *(
                    share(count, belt.parts)
                    for count in (len(belt.matches), len(belt.wrong), belt.unlabelled)
                ),
                f"{alone['ms_per_part']:.2f}",
                f"{alone['model_bytes'] / 1e6:.1f}",
                f"{train_s:.0f}",
            )
            if options.why:
                explain(belt)


if __name__ == "__main__":
    main()
