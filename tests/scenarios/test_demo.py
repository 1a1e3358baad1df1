import json
import re
from collections import Counter

import av
import pytest

LINE = """
camera: {source: sim}
sim: {kinds: [%s], parts: 12, seed: %d, size: [640, 360], mm_per_px: 0.5, speed_mm_s: 300, in_view: 5}
web: {listen: "127.0.0.1:0"}
sorter:
  port: sim
  gates:
    - {name: nuts, takes: [nut], distance_mm: 300}
    - {name: coins, takes: [coin], distance_mm: 400}
"""


def bins_in(output):
    """Each bin's count of parts, count of wrong parts, and contents."""
    rows = re.findall(r"^(\S+) +\w+ +(\d+) +(\d+) *(.*)$", output.split("\nBin ")[1], re.MULTILINE)
    return {name: (int(parts), int(wrong), held) for name, parts, wrong, held in rows}


def test_the_demo_sorts_and_leaves_its_table_and_video(beltsort, tmp_path):
    (tmp_path / "config.yaml").write_text('web: {listen: "127.0.0.1:0"}')
    output, folder = beltsort("demo").stdout, tmp_path / "demo-output"
    bins = bins_in(output)
    assert list(bins) == ["screws", "nuts", "keys", "coins", "(end)"]
    assert all(parts > 0 and wrong == 0 for parts, wrong, _ in bins.values())
    assert sum(parts for parts, _, _ in bins.values()) == 70
    assert "untaught" in bins["(end)"][2]
    assert (folder / "bins.txt").read_text() in output
    records = [json.loads(line) for line in (folder / "parts.jsonl").read_text().splitlines()]
    reasons = Counter(record["reason"] for record in records)
    assert reasons["defect"] > 0
    assert reasons["unknown"] > 0
    with av.open(str(folder / "demo.mp4")) as video:
        assert video.streams.video[0].frames > 300


def test_the_demo_leaves_a_real_line_alone(beltsort, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "model.npz").write_text("months of teaching")
    assert "--output" in beltsort("demo", "--output", ".", ok=False).stderr
    assert (tmp_path / "data" / "model.npz").read_text() == "months of teaching"


def test_a_newcomer_wires_a_virtual_sorter(beltsort, tmp_path):
    for kind in ("nut", "coin"):
        (tmp_path / "config.yaml").write_text(LINE % (kind, 0))
        beltsort("teach", kind)
    beltsort("train")
    (tmp_path / "config.yaml").write_text(LINE % ("nut, coin, key", 1))
    assert "virtual sorter" in beltsort("check").stdout
    bins = bins_in(beltsort("run").stdout)
    assert re.fullmatch(r"\d+ good nut", bins["nuts"][2])
    assert re.fullmatch(r"\d+ good coin", bins["coins"][2])
    assert "untaught key" in bins["(end)"][2]


@pytest.mark.parametrize(
    "config",
    [
        "camera: {source: clip.mp4}\nsorter: {port: sim}",
        "camera: {source: sim}\nsorter: {port: sim, protocol: native}",
    ],
)
def test_the_virtual_sorter_says_what_it_needs(beltsort, tmp_path, config):
    (tmp_path / "config.yaml").write_text(config)
    assert "virtual sorter" in beltsort("run", ok=False).stderr
