"""Tells systemd when starting `run` again cannot help, so that the log holds the error once."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from beltsort.config import load_config
from beltsort.service.readiness import runnable_setup
from beltsort.service.systemd import notify
from models.base.errors import BeltsortError


@contextmanager
def stop_if_hopeless(config_file: Path | None) -> Iterator[None]:
    try:
        yield
    except BeltsortError as error:
        if "NOTIFY_SOCKET" not in os.environ or str(error) != _lasting_refusal(config_file):
            raise
        notify(f"STATUS=stopped: {' '.join(error.cause.split())}")
        print(f"Error: {error}\nThe station stays stopped until `systemctl start`.", file=sys.stderr)
        raise SystemExit(os.EX_CONFIG) from error


def _lasting_refusal(config_file: Path | None) -> str | None:
    """What is wrong with the station's own files. A device or a mount may yet come by itself."""
    config = None
    try:
        config = load_config(config_file)
        runnable_setup(config)
    except BeltsortError as error:
        deep = config.classifier.deep if config else None
        from_outside = deep and (deep.model or deep.delegate or deep.provider)
        return None if from_outside or isinstance(error.__cause__, OSError) else str(error)
    return None
