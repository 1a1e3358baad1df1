import json

import pytest
import yaml

from edge.vision.stills import find_parts
from models.base.pictures import list_pictures, read_picture

CLIPS = [
    "plugs.mp4",
    "phones.avi",
    "packets_green.mp4",
    "eggs.mp4",
    "bolt.gif",
    "lego_grey.avi",
    "lego_two_a.avi",
]


@pytest.mark.parametrize("name", CLIPS)
def test_a_clip_is_counted_from_its_roi_and_line_alone(name, real_data, beltsort, tmp_path):
    clip = next(
        clip for clip in json.loads((real_data / "videos/labels.json").read_text()) if clip["file"] == name
    )
    config = {"camera": {"roi": clip["roi_xywh"]}, "belt": {"datum_px": next(iter(clip["line"].values()))}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    summary = beltsort("replay", real_data / "videos" / name).stdout
    assert int(summary.split()[0]) == pytest.approx(clip["count"], abs=name == "eggs.mp4")
    assert f"moves {clip['direction']}" in summary


@pytest.mark.parametrize("number", range(10))
def test_a_wild_clip_is_counted_from_its_example_boxes(number, real_data, beltsort, tmp_path):
    clip = json.loads((real_data / "wild_videos/labels.json").read_text())[number]
    config = {"camera": {"roi": clip["roi_xywh"]}, "belt": {"datum_px": next(iter(clip["line"].values()))}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    path, examples = real_data / "wild_videos" / clip["file"], clip["examples"]
    boxes = [f"--part={','.join(map(str, box))}" for box in examples["boxes_xywh"]]
    beltsort("calibrate", "parts", path, "--frame", examples["frame"], *boxes)
    answer = json.loads(beltsort("replay", path, "--json").stdout)
    assert answer["count"] == pytest.approx(clip["count"], abs=clip["tolerance"])


def test_a_photo_of_one_fastener_shows_one_part(real_data):
    for path in list_pictures(real_data / "fasteners/train", deep=True)[::40]:
        assert [sighting.flaw for sighting in find_parts(read_picture(path))] == [None], path
