import pytest

from calibration.host import Host

USB = "sys/bus/usb/devices"
USB3_CAMERA = {f"{USB}/2-1:1.0/bInterfaceClass": "ef", f"{USB}/2-1:1.0/bInterfaceSubClass": "05"}
BRLTTY = {"usr/lib/udev/rules.d/85-brltty.rules": ""}


@pytest.mark.parametrize(
    ("files", "source", "port", "traps"),
    [
        (BRLTTY | {"proc/sys/net/core/rmem_max": "212992"}, "sim", None, ["host"]),
        (BRLTTY, "sim", "/dev/serial/by-id/gone", ["brltty"]),
        ({"proc/sys/net/core/rmem_max": "212992"}, "genicam:1", None, ["network"]),
        (USB3_CAMERA | {f"{USB}/2-1/speed": "480"}, "genicam:1", None, ["usb link"]),
        (
            USB3_CAMERA | {"sys/module/usbcore/parameters/usbfs_memory_mb": "16"},
            "genicam:1",
            None,
            ["usb memory"],
        ),
        ({"dev/v4l/by-id/usb-camera": ""}, "usb:0", None, ["camera name"]),
        ({"usr/sbin/ModemManager": ""}, "sim", "/dev/ttyACM0", ["port name", "ModemManager"]),
        (
            {"sys/bus/usb-serial/devices/ttyUSB0/latency_timer": "16"},
            "sim",
            "/dev/ttyUSB0",
            ["port name", "port latency"],
        ),
        ({"sys/class/tty/console/active": "ttyAMA0 tty1"}, "sim", "/dev/ttyAMA0", ["console"]),
        (
            {"sys/class/hwmon/1/name": "rpi_volt", "sys/class/hwmon/1/in0_lcrit_alarm": "1"},
            "sim",
            None,
            ["power"],
        ),
        ({"sys/class/thermal/thermal_zone0/temp": "84000"}, "sim", None, ["heat"]),
        ({"proc/mounts": "overlay / overlay rw 0 0"}, "sim", None, ["disk"]),
    ],
)
def test_each_trap_is_named_with_its_remedy_where_it_matters(
    tmp_path, monkeypatch, files, source, port, traps
):
    monkeypatch.setattr("calibration.host.LEAST_FREE_MB", 0)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    findings = Host(tmp_path).findings(tmp_path / "data", source, port)
    assert [finding.name for finding in findings] == traps
    assert all(finding.advice or finding.verdict == "pass" for finding in findings)
