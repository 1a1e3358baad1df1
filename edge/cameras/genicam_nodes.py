"""Reads and writes a GenICam camera's nodes, whose names and ranges differ by maker and age."""

import contextlib
from functools import cache
from typing import Any

from models.base.errors import BeltsortError, import_extra

READABLE, WRITABLE = (3, 4), (2, 4)
"""GenApi's access modes: 2 is write only, 3 read only, and 4 both."""
NODES_ADVICE = "Mend camera.nodes: the maker's viewer shows each node's name and values."


@cache
def genicam_errors(*others: type[Exception]) -> tuple[type[Exception], ...]:
    modules = (import_extra(f"genicam.{part}", "genicam") for part in ("gentl", "genapi"))
    return (*others, *(module.GenericException for module in modules))


def optional(module: Any, name: str) -> Any:
    """Most of what GenTL can tell is optional."""
    try:
        return getattr(module, name)
    except genicam_errors(AttributeError):
        return None


class Nodes:
    """Where a method takes several names, it uses the first that the camera has."""

    def __init__(self, camera_name: str, node_map: Any) -> None:
        self._camera_name, self._map = camera_name, node_map

    def get(self, *names: str) -> Any:
        return optional(self._find(names), "value")

    def choices(self, name: str) -> tuple[str, ...]:
        return tuple(getattr(self._find((name,)), "symbolics", ()))

    def set(self, *names: str, to: Any) -> Any:
        """Write the nearest value that the node takes, unless that is None, and read it back."""
        node = self._find(names)
        if node is not None and to is not None and node.get_access_mode() in WRITABLE:
            if not isinstance(to, str | bool):
                to = min(max(to, node.min), node.max)
                whole = isinstance(node.min, int)
                to = node.min + int(to - node.min) // node.inc * node.inc if whole else float(to)
            with contextlib.suppress(*genicam_errors()):
                node.value = to
        return optional(node, "value")

    def set_text(self, name: str, text: str) -> tuple[Any, Any]:
        """A user's own node. Returns the value asked for, and the one read back."""
        node = self._find((name,))
        if node is None:
            raise BeltsortError(f"{self._camera_name} has no node {name}, or not in this mode.", NODES_ADVICE)
        try:
            if hasattr(node, "execute"):
                node.execute()
                return text, text
            kind = type(node.value)
            asked = {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
            node.value = asked
        except genicam_errors(ValueError, KeyError) as error:
            raise BeltsortError(
                f"{self._camera_name} refuses {name}: {text} ({error}).", NODES_ADVICE
            ) from error
        return asked, node.value

    def _find(self, names: tuple[str, ...]) -> Any:
        nodes = (optional(self._map, name) for name in names)
        return next((n for n in nodes if n is not None and n.get_access_mode() in READABLE + WRITABLE), None)
