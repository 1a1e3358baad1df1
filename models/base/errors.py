"""The one error that users see."""

import importlib
import re
import shlex
import sys
from importlib.util import find_spec
from types import ModuleType

LOGIN = re.compile(r"(\b[a-z][a-z0-9+]+:/+)[^\n]*@", re.IGNORECASE)
PASSWORD_IN_URL = re.compile(r"(\b[a-z][a-z0-9+]+:/\S*?(?:pass(?:word|wd)?|pwd|auth|token|key)=)\S+", re.I)


def without_passwords(text: str) -> str:
    """A camera's URL may hold one before its host, or in its path or query."""
    return PASSWORD_IN_URL.sub(r"\1***", LOGIN.sub(r"\1***@", text)) if ":/" in text else text


class BeltsortError(Exception):
    """Something a user can mend. The command line prints it with no traceback."""

    def __init__(self, cause: str, remedy: str) -> None:
        cause = without_passwords(cause)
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
