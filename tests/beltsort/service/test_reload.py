import json
import shutil
import signal

import pytest

from models.base.errors import BeltsortError
from tests.running_line import until

SWAPPED = {"takes": {"first": ["coin"], "second": ["screw"]}}
BEFORE, AFTER = {("screw", "first"), ("coin", "second")}, {("coin", "first"), ("screw", "second")}


def routes(line):
    """Of the parts that were sorted, in the order in which they passed the camera."""
    return [(p["label"], p["gate"]) for p in sorted(line.parts, key=lambda part: part["t"]) if p["gate"]]


def test_a_recipe_changes_on_a_running_line_and_outlasts_it(tmp_path, configure, start, beltsort, model_file):
    configure(recipes={"swapped": SWAPPED, "untaught": {}})
    (tmp_path / "data/recipes/swapped").mkdir(parents=True)
    shutil.copy(model_file, tmp_path / "data/recipes/swapped")
    line = start()
    line.in_state("sorting")
    until(lambda: routes(line))
    assert "BELTSORT_RECIPE=untaught beltsort teach" in beltsort("recipe", "untaught", ok=False).stderr
    assert "no recipe `other`" in beltsort("recipe", "other", ok=False).stderr

    line.ask("recipe", name="swapped")
    recorded = len(routes(line))
    until(lambda: set(routes(line)) >= AFTER)

    seen = routes(line)
    kept = sum(route in BEFORE for route in seen)
    assert kept > recorded, "parts on their way keep their gates"
    assert set(seen[:kept]) <= BEFORE and set(seen[kept:]) == AFTER
    assert "already swapped" in beltsort("recipe", "swapped").stdout
    line.stop()
    assert start().in_state("sorting")["recipe"] == "swapped"


def test_sighup_takes_a_good_config_and_keeps_the_old_for_a_bad_one(tmp_path, configure, start, beltsort):
    line = start()
    line.in_state("sorting")
    (tmp_path / "config.yaml").write_text("sorter: [")
    line.process.send_signal(signal.SIGHUP)
    line.showing("reload_refused")
    line.goes_on()
    assert "config.yaml, line" in json.loads(beltsort("status", "--json").stdout)["faults"][0]["cause"]

    configure(sorter={"end_takes": ["reject", "coin"], "gates": gates(["screw"], [])})
    line.process.send_signal(signal.SIGHUP)
    status = line.status_when(lambda status: not status["faults"])
    assert [gate["takes"] for gate in status["gates"]] == [["screw"], []]
    line.stop()


def gates(*takes):
    return [
        {"name": name, "takes": labels, "distance_mm": 300, "output": output}
        for name, labels, output in zip(("first", "second"), takes, (1, 2), strict=True)
    ]


def test_each_bad_change_is_refused_with_its_cause(tmp_path, configure, start):
    line = start()
    before = line.in_state("sorting")
    for change, message in [
        ({"sorter": {"gates": gates(["key"], [])}}, "`key`, which was never taught"),
        ({"camera": {"roi": [0, 0, 2000, 300]}}, "640×360"),
        ({"sorter": {"baud": 9600}}, "the sorter's wiring needs a restart"),
        ({"sim": {"fps": 60}}, "the camera needs a restart"),
    ]:
        configure(**change)
        with pytest.raises(BeltsortError, match=message):
            line.ask("reload")
    configure()
    (tmp_path / "data/model.npz").write_bytes(b"cut short")
    with pytest.raises(BeltsortError, match="not a whole beltsort model"):
        line.ask("reload")
    after = line.goes_on()
    assert (after["model"], after["gates"]) == (before["model"], before["gates"])
    line.stop()


def test_a_new_roi_is_learnt_without_a_restart(configure, start):
    line = start()
    line.in_state("sorting")
    configure(camera={"roi": [0, 0, 640, 200]})
    line.ask("reload")
    since_s = line.ask("status")["frames"] / 30 + 1
    later = until(
        lambda: len(found := [p for p in line.parts if p["t"] > since_s and p["gate"]]) > 2 and found
    )
    assert all(part["y"] < 200 for part in later)
    line.stop()
    assert [part["id"] for part in line.parts] == list(range(1, len(line.parts) + 1))
