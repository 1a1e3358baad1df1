"""`check --report`: one text file that says what runs where, with no secret and no picture in it."""

import importlib.metadata
import os
import platform
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import yaml

from beltsort import __version__
from beltsort.config import Config
from calibration.findings import Finding, as_text
from edge.calibration import load_calibration
from edge.journal.reader import JournalReader
from edge.journal.report import as_table
from models.base.errors import BeltsortError, without_passwords

TITLE = "beltsort bug report"
WEEK_S = 7 * 86_400
URL_AFTER_HOST = re.compile(r"\b((?:rtsp|http)s?://[^\s/]+)/\S+", re.IGNORECASE)


def bug_report(config: Config | None, findings: Sequence[Finding]) -> str:
    """The config is given by its values, since a comment may hold anything. With none, it did not load."""
    sections: dict[str, Callable[[], str]] = {"Machine": _machine, "Check": lambda: as_text(findings)}
    if config:
        sections |= {
            "Config, without its defaults": lambda: _config(config),
            "Calibration": lambda: load_calibration(config.calibration_dir).text(),
            "The journal's last week": lambda: _last_week(config),
        }
    sections["Libraries"] = _libraries
    parts = [f"{TITLE}, {time.strftime('%Y-%m-%d %H:%M %z')}"]
    for title, describe in sections.items():
        try:
            parts.append(f"== {title}\n{describe().strip()}")
        except (BeltsortError, OSError) as error:
            parts.append(f"== {title}\n{error}")
    return URL_AFTER_HOST.sub(r"\1/...", without_passwords("\n\n".join(parts))) + "\n"


def _machine() -> str:
    board = Path("/proc/device-tree/model")
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"beltsort {__version__}, Python {platform.python_version()}\n"
        f"{platform.freedesktop_os_release().get('PRETTY_NAME')}, {platform.platform()}\n"
        f"{os.process_cpu_count()} cores, {memory_gb:.1f} GB, load {os.getloadavg()[0]:.1f}\n"
        + (board.read_text().strip("\0") if board.exists() else "")
    )


def _config(config: Config) -> str:
    values = config.model_dump(mode="json", exclude_defaults=True, exclude={"mqtt": {"username"}})
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=10**6)


def _last_week(config: Config) -> str:
    with JournalReader(config.journal_dir) as journal:
        return as_table(journal.summary(time.time() - WEEK_S))


def _libraries() -> str:
    return ", ".join(sorted({f"{each.name} {each.version}" for each in importlib.metadata.distributions()}))
