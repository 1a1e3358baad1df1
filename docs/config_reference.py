"""Rewrites the tables of keys in config.md from the settings: python -m docs.config_reference"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from beltsort.config import Config

PAGE = Path(__file__).with_name("config.md")
MARK = "<!-- Written by `python -m docs.config_reference`. -->\n"
SCHEMA = Config.model_json_schema()
Node = dict[str, Any]


def reference() -> str:
    seen: dict[str, str] = {}
    return MARK + "".join(_sections("", SCHEMA, seen))


def _sections(path: str, model: Node, seen: dict[str, str]) -> Iterator[str]:
    rows, inner = [], []
    for key, node in model["properties"].items():
        suffix, section = _section_in(node)
        takes = _takes(node)
        if section:
            name = f"{path}.{key}{suffix}".lstrip(".")
            if seen.setdefault(section["title"], name) == name:
                inner.append((name, section))
            takes = f"keys of `{seen[section['title']]}`"
        default = "required" if key in model.get("required", ()) else _text(node.get("default"))
        meaning = " ".join(node.get("description", "").split()).replace("|", "\\|")
        if meaning or not section:
            rows.append(f"| `{key}` | {takes} | {default} | {meaning} |\n")
    title = f"`{path}`" if path else "Top level"
    yield f"\n## {title}\n\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n"
    yield from rows
    for name, section in inner:
        yield from _sections(name, section, seen)


def _section_in(node: Node) -> tuple[str, Node | None]:
    if "$ref" in node:
        target = SCHEMA["$defs"][node["$ref"].rsplit("/", 1)[1]]
        return "", target if "properties" in target else None
    named = [node.get("additionalProperties"), *node.get("patternProperties", {}).values()]
    options = [("", each) for each in node.get("anyOf", ())] + [("[]", node.get("items"))]
    for suffix, child in options + [(".NAME", each) for each in named]:
        if isinstance(child, dict) and (found := _section_in(child))[1]:
            return suffix + found[0], found[1]
    return "", None


def _takes(node: Node) -> str:
    if "anyOf" in node:
        return " or ".join(dict.fromkeys(filter(None, map(_takes, node["anyOf"]))))
    if "enum" in node or "const" in node:
        return ", ".join(map(_text, node.get("enum", [node.get("const")])))
    kind = node.get("type")
    if kind in ("integer", "number"):
        low, high = (
            node.get("minimum", node.get("exclusiveMinimum")),
            node.get("maximum", node.get("exclusiveMaximum")),
        )
        over = "over " if "exclusiveMinimum" in node else ""
        return "number" if low is None or high is None else f"{over}{low:.10g} to {high:.10g}"
    if kind == "array":
        return (
            f"{len(node['prefixItems'])} numbers"
            if "prefixItems" in node
            else f"list of {_takes(node['items'])}"
        )
    names = {"string": "path" if node.get("format") == "path" else "text", "boolean": "`true`, `false`"}
    return {**names, "object": "names and values"}.get(str(kind), "")


def _text(value: object) -> str:
    if value in (None, [], {}):
        return ""
    return f"`{value if isinstance(value, str) and value.isprintable() else json.dumps(value)}`"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().split(MARK)[0] + reference())
