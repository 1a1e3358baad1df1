"""The one error that users see."""

import importlib
import shlex
import sys
from importlib.util import find_spec
from types import ModuleType


class BeltsortError(Exception):
    """Something a user can mend. The command line prints it with no traceback."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        python = shlex.quote(sys.executable)  # the `pip` on the PATH is seldom ours, and uv's tools have none
        install = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
        raise BeltsortError(
            f"This needs {module}, which did not load: {error}.",
            f"In the beltsort checkout, run: {install} '.[{extra}]'",
        ) from error
