import shutil


def test_a_changed_model_or_calibration_says_what_is_still_to_do(tmp_path, configure, start, beltsort):
    shutil.copy(tmp_path / "data/model.npz", tmp_path / "data/model.previous.npz")
    assert beltsort("train", "--restore").stderr == ""

    beltsort("calibrate", "roi", "--box", 0, 0, 640, 360, "--seconds", 1)
    start().in_state("sorting")
    assert "beltsort reload" in beltsort("calibrate", "undo").stderr
    configure(sorter={"gates": [{"name": "first", "takes": ["screw", "key"], "distance_mm": 300}]})
    said = beltsort("train", "--restore").stderr
    assert "No gate takes coin" in said and "lacks key" in said and "beltsort reload" in said
