"""Reads a YAML file into settings, naming the line of each mistake."""

import codecs
import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from models.base.errors import BeltsortError

MAX_BYTES = 1_000_000


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        first_lines: dict[str, int] = {}
        for key, value in node.value:
            name = str(key.value)
            if node.flow_style and _is_empty(value):  # as in {distance_mm: 300,5} or {pulse_ms:20}
                problem = f"`{name}` has no value. A colon needs a space after it, and a number takes a point"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            if name in first_lines:
                problem = f"`{name}` is given twice, first on line {first_lines[name]}"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            first_lines[name] = key.start_mark.line + 1
        # A section whose keys are all commented out means its defaults.
        node.value = [(key, value) for key, value in node.value if not _is_empty(value)]
        return super().construct_mapping(node, deep)


def _is_empty(node: Any) -> bool:
    return node.value == "" and not node.style


# Scalars stay text until their key's type reads them, so labels such as `no` and `0815` survive.
for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


def read_settings[Model: BaseModel](model: type[Model], file: Path) -> Model:
    if file.is_dir():
        raise BeltsortError(f"{file} is a folder.", f"Name the config itself, such as {file / 'config.yaml'}")
    if not file.is_file():
        raise BeltsortError(f"There is no config file {file}.", "Check the path, or write one: beltsort init")
    if file.stat().st_size > MAX_BYTES:
        raise BeltsortError(f"{file} is over 1 MB, so it is no config.", "Check the path.")
    try:
        values = yaml.load(_text_of(file), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BeltsortError(
            f"{file}, line {line}: {error.problem}.",
            "Mend that line: one of each key, indented with spaces, and quotes around text with : or #.",
        ) from error
    except yaml.YAMLError as error:
        raise BeltsortError(f"{file} is not readable text: {error}", "Save it as UTF-8.") from error
    try:
        return model.model_validate(values or {}, context={"folder": file.parent})
    except ValidationError as error:
        mistakes = [f"{file}, line {line_of(file, e['loc'])}: {_explain(model, e)}" for e in error.errors()]
        raise BeltsortError("\n".join(mistakes), "docs/config.md lists every key and its limits.") from error


def _text_of(file: Path) -> str:
    content = file.read_bytes()
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        # Text copied from a web page or a mail has no-break spaces, which YAML takes for letters.
        return content.decode("utf-16" if wide else "utf-8").replace("\N{NO-BREAK SPACE}", " ")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BeltsortError(f"{file}, line {line}: this is not UTF-8 text.", "Save it as UTF-8.") from error


def line_of(file: Path, keys: Sequence[str | int]) -> int:
    """The line of a key such as ("belt", "mm_per_px"), or of the nearest section above it that is there."""
    node, line = yaml.compose(_text_of(file), _Loader), 0
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            for name, value in node.value:
                if name.value == key:
                    node, line = value, name.start_mark.line
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
            node = node.value[key]
            line = node.start_mark.line
    return line + 1


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    key = ".".join(str(step) for step in error["loc"]) or "the file"
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(str(error["loc"][-1]).lower(), _known_keys(model), 1)
        if near == [error["loc"][-1]]:
            return f"unknown key `{key}`. It belongs in another section: check its indentation."
        return f"unknown key `{key}`." + (f" Did you mean `{near[0]}`?" if near else "")
    if error["type"] == "model_type":
        return f"`{key}` should hold `key: value` lines, with a space after the colon."
    if error["type"] in ("list_type", "tuple_type") and isinstance(error["input"], str):
        return f"`{key}` is a list, so write it in brackets: [{error['input']}]"
    got = f" (got {error['input']})" if isinstance(error["input"], str) else ""
    return f"`{key}`: {error['msg'].removeprefix('Value error, ')}{got}"


def _known_keys(annotation: Any) -> list[str]:
    if inner := get_args(annotation):
        return [key for each in inner for key in _known_keys(each)]
    fields = getattr(annotation, "model_fields", {})
    return [key for name, field in fields.items() for key in (name, *_known_keys(field.annotation))]
