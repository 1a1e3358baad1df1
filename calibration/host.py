"""The known traps of the machine that a line runs on. Each is told only where it bears on the config."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from calibration.findings import Finding
from edge.cameras.host_limits import MORE_USB_MEMORY

LEAST_FREE_MB = 1000
LEAST_USB_MEMORY_MB = 64
LEAST_RECEIVE_BYTES = 4_000_000
HOT_C = 80
USB3_MBIT, USB2_MBIT = 5000, 480
FORGETFUL_FILE_SYSTEMS = ("tmpfs", "ramfs", "overlay")


class Host:
    """It only reads. `root` is where /sys, /proc and /etc are."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root

    def findings(self, data_dir: Path, source: str, port: str | None) -> list[Finding]:
        traps = [*self._board(), *self._disk(data_dir), *self._camera(source.lower())]
        traps += self._port(port) if port and port.startswith("/dev/") else ()
        return traps or [Finding("host", "none of the known traps")]

    def _board(self) -> Iterator[Finding]:
        for sensor in self._all("sys/class/hwmon/*"):
            if _text(sensor / "name") == "rpi_volt" and _number(sensor / "in0_lcrit_alarm"):
                reading = "the supply's voltage is too low, so USB devices drop out"
                yield Finding("power", reading, "fail", "Use the maker's power supply, or a powered hub.")
        hottest_c = max(map(_number, self._all("sys/class/thermal/thermal_zone*/temp")), default=0) / 1000
        if hottest_c >= HOT_C:
            reading = f"the processor is at {hottest_c:.0f} °C, where it slows itself down"
            yield Finding("heat", reading, "note", "Fit a heat sink or a fan.")
        if time.time() < Path(__file__).stat().st_mtime - 86_400:
            reading = f"it says {time.strftime('%Y-%m-%d')}, which is before beltsort was installed"
            yield Finding(
                "clock", reading, "note", "Run: sudo timedatectl set-ntp true; or fit a clock battery."
            )

    def _disk(self, data_dir: Path) -> Iterator[Finding]:
        folder = next(each for each in (data_dir.resolve(), *data_dir.resolve().parents) if each.exists())
        if (free_mb := shutil.disk_usage(folder).free / 1e6) < LEAST_FREE_MB:
            advice = "Free some space, or lower journal.max_mb."
            yield Finding("disk", f"only {free_mb:.0f} MB are free for {data_dir}", "note", advice)
        mounts = dict(line.split()[1:3] for line in _text(self._root / "proc/mounts").splitlines())
        kind = next((mounts[str(each)] for each in (folder, *folder.parents) if str(each) in mounts), None)
        if kind in FORGETFUL_FILE_SYSTEMS:
            reading = f"{data_dir} is on {kind}, which may forget all that is taught at a reboot"
            yield Finding("disk", reading, "note", "Put data_dir on a disk, or on a container's volume.")

    def _camera(self, source: str) -> Iterator[Finding]:
        if source.startswith(("usb:", "/dev/video")) and self._all("dev/v4l/by-id/*"):
            advice = "Set camera.source to the name that this lists: beltsort cameras"
            yield Finding("camera name", f"{source} may be another camera after a replug", "note", advice)
        if source.startswith(("usb:", "/dev/v")):
            yield from self._slow_links(self._usb_devices("0e", "01"), USB2_MBIT)
        if not source.startswith("genicam:"):
            return
        if usb3_cameras := self._usb_devices("ef", "05"):
            yield from self._slow_links(usb3_cameras, USB3_MBIT)
            memory_mb = _number(self._root / "sys/module/usbcore/parameters/usbfs_memory_mb")
            if 0 < memory_mb < LEAST_USB_MEMORY_MB:
                reading = f"Linux allows {memory_mb} MB of buffers, so a short pause loses frames"
                yield Finding("usb memory", reading, "note", MORE_USB_MEMORY)
        elif 0 < (most := _number(self._root / "proc/sys/net/core/rmem_max")) < LEAST_RECEIVE_BYTES:
            yield Finding(
                "network",
                f"a socket buffers only {most // 1000} kB, so a GigE camera may lose packets",
                "note",
                "Run: echo net.core.rmem_max=16777216 | sudo tee /etc/sysctl.d/60-gige.conf; then reboot.",
            )

    def _usb_devices(self, interface_class: str, subclass: str) -> set[Path]:
        return {
            interface.with_name(interface.name.partition(":")[0])
            for interface in self._all("sys/bus/usb/devices/*:*")
            if _text(interface / "bInterfaceClass") == interface_class
            and _text(interface / "bInterfaceSubClass") == subclass
        }

    def _slow_links(self, devices: set[Path], needed_mbit: int) -> Iterator[Finding]:
        for device in sorted(devices):
            if 0 < (mbit := _number(device / "speed")) < needed_mbit:
                reading = f"{_text(device / 'product') or 'a camera'} is linked at only {mbit} Mbit/s"
                yield Finding("usb link", reading, "note", "Use a faster port and cable, with no hub.")

    def _port(self, port: str) -> Iterator[Finding]:
        device = self._root / port.lstrip("/")
        name = device.resolve().name
        if port.startswith(("/dev/ttyUSB", "/dev/ttyACM")):
            advice = "Set sorter.port to its name under /dev/serial/by-id/."
            yield Finding("port name", f"{port} may be another device after a replug", "note", advice)
        if name.startswith("ttyUSB") or not device.exists():
            rules = self._all("usr/lib/udev/rules.d/*brltty*") + self._all("lib/udev/rules.d/*brltty*")
            if any(not (self._root / "etc/udev/rules.d" / rule.name).is_symlink() for rule in rules):
                reading = "it may take a CH340, CP210x or FTDI port for a braille display"
                yield Finding("brltty", reading, "note", "If nobody here uses one: sudo apt remove brltty")
        if (
            name.startswith(("ttyUSB", "ttyACM"))
            and self._all("usr/sbin/ModemManager")
            and not self._all("etc/udev/rules.d/70-beltsort.rules")
        ):
            reading = "it sends AT commands to each new port, which a device may take for orders"
            yield Finding("ModemManager", reading, "note", "Run: sudo systemctl mask --now ModemManager")
        timer = Path("/sys/bus/usb-serial/devices") / name / "latency_timer"
        if (latency_ms := _number(self._root / timer.relative_to("/"))) > 2:
            reading = f"the adapter holds each answer back for up to {latency_ms} ms"
            yield Finding("port latency", reading, "note", f"Run: echo 1 | sudo tee {timer}")
        if name in _text(self._root / "sys/class/tty/console/active").split():
            advice = "Turn the serial login shell off (on a Pi: raspi-config), and reboot."
            yield Finding("console", f"the kernel writes its own messages to {port}", "fail", advice)

    def _all(self, pattern: str) -> list[Path]:
        return sorted(self._root.glob(pattern))


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace").strip()
    except OSError:
        return ""


def _number(file: Path) -> int:
    """0 if it is not there."""
    whole = _text(file).partition(".")[0]
    return int(whole) if whole.isdecimal() else 0
