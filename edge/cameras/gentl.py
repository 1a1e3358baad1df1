"""Finds GenTL producers, and the GenICam cameras behind them."""

import ctypes
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from edge.cameras.live import Attached
from edge.cameras.settings import CameraSettings
from models.base.errors import BeltsortError, import_extra


def producers(settings: CameraSettings) -> list[Path]:
    if settings.producer:
        return [settings.producer]
    folders = filter(None, os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
    return list(
        dict.fromkeys(file.resolve() for name in folders for file in sorted(Path(name).glob("*.cti")))
    )


def discover(settings: CameraSettings, cleanup: ExitStack) -> Any:
    """A Harvester that knows every camera. Each opening has its own, since an update closes its cameras."""
    files = producers(settings)
    if not files:
        raise BeltsortError(
            "There is no GenTL producer, the driver that a GenICam camera needs.",
            "Install the one from the camera's maker, and set camera.producer to its .cti file.",
        )
    harvester = import_extra("harvesters.core", "genicam").Harvester()
    cleanup.callback(harvester.reset)
    for file in files:
        try:  # harvesters would crash on a library that is no producer
            ctypes.CDLL(str(file.absolute())).GCInitLib  # noqa: B018
        except (OSError, AttributeError) as error:
            raise BeltsortError(
                f"{file} is no GenTL producer for this machine: {error}.",
                "Set camera.producer to the .cti file from the camera's maker.",
            ) from error
        harvester.add_file(str(file.absolute()))
    harvester.update()
    return harvester


def attached(settings: CameraSettings) -> list[Attached]:
    with ExitStack() as cleanup:
        return [
            Attached(f"genicam:{info['serial_number']}", f"{info['vendor']} {info['model']}")
            for info in (device.property_dict for device in discover(settings, cleanup).device_info_list)
        ]
