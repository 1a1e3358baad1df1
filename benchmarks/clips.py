"""Counts on real conveyor clips. The product is given each clip's ROI and line, and nothing else."""

import argparse
import json
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from beltsort.config import Config
from beltsort.wiring import open_source
from benchmarks.markdown import header, row
from benchmarks.race import PRODUCT, STOCK, Contender, Product, race
from edge.cameras.sources import frames
from edge.vision.geometry import Geometry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds videos/labels.json")
    parser.add_argument("--rows", nargs="+", metavar="FILE", help="which clips to run")
    parser.add_argument("--stock", type=int, choices=[0, 1], default=1, help="0 skips the stock stack")
    options = parser.parse_args()
    header("Clip", "Parts (model-labelled)", PRODUCT, *(STOCK if options.stock else ()))
    for clip in json.loads((options.data / "videos" / "labels.json").read_text()):
        if options.rows and clip["file"] not in options.rows:
            continue
        [datum_px] = clip["line"].values()
        camera = {"source": str(options.data / "videos" / clip["file"]), "roi": clip["roi_xywh"]}
        with TemporaryDirectory() as folder:
            config = Config.model_validate(
                {"data_dir": folder, "camera": camera, "belt": {"datum_px": datum_px}}
            )
            contenders: dict[str, Contender] = {PRODUCT: Product(config)}
            if options.stock:
                from benchmarks.stock import SETTINGS, StockStack

                geometry = Geometry(config.camera.roi, clip["direction"], datum_px=datum_px)
                contenders |= {name: StockStack(SETTINGS[name], geometry) for name in STOCK}
            with closing(open_source(config)) as source:
                results = race(frames(source), contenders).values()
        counts = [sum(0 <= record.t <= result.last_t for record in result.records) for result in results]
        row(clip["file"], clip["count"], *counts)


if __name__ == "__main__":
    main()
