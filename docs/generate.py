"""Writes the files that are made from the code: the config reference, its JSON schema and the rule graph."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic.fields import FieldInfo

from planted.config.schema import Config
from planted.config.section import Section

_ROOT = Path(__file__).parents[1]
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<", "multiple_of": "a multiple of"}
_INTRODUCTION = """# Config reference

<!-- Generated from src/planted/config/ by `make docs`. -->

A config is a YAML file. It replaces `config.yaml` whole: keys left out take the defaults below, and no data set or
model is inherited. Paths start from the working directory. An unknown key is an error. `--config key=value` overrides a
top-level key for one run. An editor can check a config against
[the JSON schema](../../workflow/schemas/config.schema.json).
"""


def generated() -> dict[str, str]:
    page = [_INTRODUCTION]
    for title, section in _sections(Config):
        page += [
            f"## `{title}`\n" if title else "## Top level\n",
            f"{section.__doc__}\n",
            "| Key | Default | Values | Meaning |",
            "|---|---|---|---|",
        ]
        page += [
            f"| `{key}` | {_default(field)} | {_values(field)} | {field.description} |"
            for key, field in section.model_fields.items()
        ]
        page.append("")
    schema = json.dumps(Config.model_json_schema(), indent=1) + "\n"
    return {"docs/reference/config.md": "\n".join(page), "workflow/schemas/config.schema.json": schema} | _with_graph(
        "docs/architecture.md"
    )


def _with_graph(name: str) -> dict[str, str]:
    command = [sys.executable, "-m", "planted", "run", "default", "--rulegraph", "mermaid-js"]
    with tempfile.TemporaryDirectory() as folder:
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    rules = dict(re.findall(r"(id\d+)\[(\w+)\]", printed))
    edges = sorted(
        f"    {rules[start]} --> {rules[end]}\n" for start, end in re.findall(r"(id\d+) --> (id\d+)", printed)
    )
    block = f"```mermaid\nflowchart LR\n{''.join(edges)}```"
    return {name: re.sub(r"```mermaid.*?```", block, (_ROOT / name).read_text("utf-8"), flags=re.DOTALL)}


def _sections(section: type[Section], title: str = "") -> Iterator[tuple[str, type[Section]]]:
    yield title, section
    for key, field in section.model_fields.items():
        for kind in _leaves(field.annotation):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield from _sections(kind, f"{title}.{key}".lstrip("."))


def _values(field: FieldInfo) -> str:
    bounds = [
        f"{words} {getattr(rule, key):g}"
        for rule in field.metadata
        for key, words in _BOUNDS.items()
        if hasattr(rule, key)
    ]
    return ", ".join([*(f"`{choice}`" for choice in _leaves(field.annotation) if isinstance(choice, str)), *bounds])


def _leaves(annotation: Any) -> list[Any]:
    return [leaf for part in get_args(annotation) for leaf in _leaves(part)] or [annotation]


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "" if "Left out" in (field.description or "") else "required"
    plain = isinstance(field.default, str | int | float) or field.default == [0]
    return f"`{json.dumps(field.default)}`".replace('"', "") if plain else ""


if __name__ == "__main__":
    for name, text in generated().items():
        (_ROOT / name).write_text(text, "utf-8")
