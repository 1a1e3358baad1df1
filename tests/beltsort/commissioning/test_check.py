import re

import pytest

from beltsort.config import load_config
from edge.sim.sorter import VirtualSorter

NUTS = {"kinds": ("nut",), "seconds": 4, "loaded": True, "in_view": 4, "individuals": None}


def sections(distance_mm, **sorter):
    gate = {"name": "nuts", "takes": ["nut"], "distance_mm": distance_mm, "output": 1}
    return {"belt": {"mm_per_px": 0.5}, "sorter": {"gates": [gate], **sorter}}


def test_a_sound_line_passes_with_no_gate_opened_and_a_wrong_scale_is_caught(cli, clip, configure):
    configure(**sections(300))
    cli("teach", "nut", clip(**NUTS))
    cli("train")
    with VirtualSorter(load_config(None).sorter) as sorter:
        wired = sections(300, port=sorter.settings.port, settle_s=0)
        configure(**wired)
        said = cli("check", clip(**NUTS))
        configure(**wired | {"belt": {"mm_per_px": 1.0}})
        assert "FAIL  recognition" in cli("check", clip(**NUTS), ok=False)
    assert sorter.openings == []
    assert "Ready" in said and re.search(r"yield +(\d+) of the \1 good parts", said)
    assert int(re.search(r"whole in (\d+) frames", said)[1]) == pytest.approx((240 - 14) / 6, abs=3)


def test_a_gate_20_mm_from_the_datum_at_1_m_s_is_named_with_the_least_distance(cli, clip, configure):
    configure(**sections(20))
    for arguments in (
        [clip(speed_mm_s=1000, seconds=1.5, in_view=3)],
        [clip(speed_mm_s=0, seconds=1), "--speed", 1000],
    ):
        said = cli("check", *arguments, ok=False)
        assert 40 < int(re.search(r"FAIL  gate nuts .* least distance is (\d+) mm", said)[1]) < 150
        assert "set by gate nuts" in said


def test_every_lack_is_named_at_once_with_its_remedy(cli, configure):
    configure(camera={"source": "usb:977"}, sorter=sections(300, port="no-such-port")["sorter"])
    said = cli("check", ok=False)
    assert re.findall(r"FAIL  (\w+)", said) == ["scale", "model", "port", "camera"]
    assert said.count("->") >= 4


@pytest.mark.parametrize(
    ("scene", "config", "expected"),
    [
        ({"belt": "smooth", "count": 2, "in_view": 0.4}, {}, "needs an encoder"),
        ({"speed_mm_s": 3000, "seconds": 1}, {}, "FAIL  views"),
        (NUTS, {"belt": {"direction": "left"}}, "FAIL  direction"),
        (NUTS, sections(300, baud=300), "FAIL  wire"),
        (NUTS, {"camera": {"roi": [0, 0, 900, 200]}}, "outside the 480×270 frame"),
    ],
)
def test_what_would_go_wrong_is_named(cli, clip, configure, scene, config, expected):
    configure(**config)
    assert expected in cli("check", clip(**scene), ok="encoder" in expected)
