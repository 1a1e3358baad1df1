import pytest

from beltsort.config_file import read_settings
from edge.sorter.settings import SorterSettings
from models.base.errors import BeltsortError

GATE = "gates: [{name: a, takes: [nut], distance_mm: 300%s}]\n"
REJECT_LAYOUT = (
    "port: /dev/ttyS9\nend_takes: [nut]\ngates: [{name: a, takes: reject, distance_mm: 300, output: 1}]\n"
)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "sorter.yaml").write_text(text)
        return read_settings(SorterSettings, tmp_path / "sorter.yaml")

    return read


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GATE % "}, {name: a, takes: [key], distance_mm: 9", "same name"),
        (GATE % "}, {name: b, takes: [key], distance_mm: 9, output: 1", "output 1 is used twice"),
        (GATE % r", open: '1\n'", "double quotes"),
        (GATE % ", open: €", "one byte"),
        (GATE % ", close: x", "no `open`"),
        (GATE % ", open: x, follow_length: true", "cannot follow_length"),
        (GATE % ", lane_mm: [9, 3]", "least, greatest"),
        (GATE % ", confirm_ms: 50", "need protocol `native`"),
        (GATE % ", output: 9" + "protocol: native", "outputs are 1 to 8"),
        (GATE % "" + "end_takes: [key]", "rejects have nowhere to go"),
        (GATE % "" + "protocol: modbus\nmodbus: {ready_coil: 0}", "output 0 is used twice"),
        ("active_low: true", "needs protocol `native`"),
        ("port: rfc2217://host:1", "tcp://"),
        ("port: tcp://host:many", "port"),
        ("protocol: native\nbaud: 9600", "115200"),
    ],
)
def test_a_mistake_is_named(read, text, cause):
    with pytest.raises(BeltsortError, match=cause):
        read(text)


def test_a_relative_port_lies_beside_the_config(read, tmp_path):
    assert read("port: relay").port == str(tmp_path / "relay")


@pytest.mark.parametrize(
    ("text", "taught", "cause"),
    [
        (GATE % "", ["nut"], "no sorter.port"),
        (GATE % "" + "port: /dev/ttyS9", ["Nut"], "takes `nut`, which was never taught"),
        (GATE % "" + "port: /dev/ttyS9", ["nut"], "add `output: 1` to a"),
        (GATE % "" + "port: /dev/ttyS9\nprotocol: modbus", ["nut"], "add `output: 0` to a"),
        (GATE % ", open: 'G{output}'" + "port: /dev/ttyS9", ["nut"], "must name its output"),
        (GATE % ", open: x}, {name: b, takes: nut, distance_mm: 9" + "port: sim", ["nut"], "some do not"),
        (REJECT_LAYOUT, ["key"], "end_takes takes `nut`"),
        (REJECT_LAYOUT, ["nut"], "accept_risk: rejects_pass_on_failure"),
        (REJECT_LAYOUT + "protocol: modbus\nmodbus: {ready_coil: 5}", ["nut"], "no ready output"),
    ],
)
def test_run_refuses(read, text, taught, cause):
    with pytest.raises(BeltsortError, match=cause):
        read(text).check_for_run(taught)


@pytest.mark.parametrize(
    "remedy",
    [
        "protocol: native",
        "protocol: modbus\nmodbus: {heartbeat_coil: 5}",
        "accept_risk: rejects_pass_on_failure",
    ],
)
def test_each_remedy_lets_a_reject_gate_run(read, remedy):
    assert read(REJECT_LAYOUT + remedy).check_for_run(["nut"]) is None


def test_routing_can_change_under_an_open_link_but_wiring_cannot(read):
    before = read(GATE % "").wiring
    assert read(GATE.replace("nut", "key") % ", pulse_ms: 50").wiring == before
    assert read(GATE % ", output: 3").wiring != before


@pytest.mark.parametrize("keys", [(", open: N", "/dev/ttyS9"), (", output: 4", "/dev/ttyS9"), ("", "sim")])
def test_wiring_that_does_not_depend_on_the_order_of_the_gates_runs(read, keys):
    assert read((GATE + "port: %s") % keys).check_for_run(["nut"]) is None
