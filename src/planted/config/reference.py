"""Writes what is generated from the config model. Run `make schema` in the repository."""

import json
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from planted.config.limits import Limit
from planted.config.parts import Dataset, Model, Shortcut, Verify
from planted.config.schema import Config
from planted.config.section import Section
from planted.config.studies import Guided, Helper, Interactions, Rationales, Reasoning

_SECTIONS: dict[str, type[Section]] = {
    "Top level": Config,
    "`datasets`": Dataset,
    "`models`": Model,
    "`shortcuts`": Shortcut,
    "`limits`": Limit,
    "`verify`": Verify,
    "`rationales`": Rationales,
    "`interactions`": Interactions,
    "`guided`": Guided,
    "`reasoning`": Reasoning,
    "`reasoning.helper`": Helper,
}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<", "multiple_of": "a multiple of"}
_INTRODUCTION = """# Config reference

<!-- Generated from src/planted/config/ by `make schema`. -->

A config is a YAML file. It replaces `config.yaml` whole: keys left out take the defaults below, and no data set or
model is inherited. Paths start from the working directory. An unknown key is an error. `--config key=value` overrides a
top-level key for one run. An editor can check a config against
[the JSON schema](../workflow/schemas/config.schema.json).
"""


def generated() -> dict[str, str]:
    page = [_INTRODUCTION]
    for title, section in _SECTIONS.items():
        page += [f"## {title}\n", f"{section.__doc__}\n", "| Key | Default | Values | Meaning |", "|---|---|---|---|"]
        page += [
            f"| `{key}` | {_default(field)} | {_values(field)} | {field.description} |"
            for key, field in section.model_fields.items()
        ]
        page.append("")
    schema = json.dumps(Config.model_json_schema(), indent=1) + "\n"
    return {"docs/config.md": "\n".join(page), "workflow/schemas/config.schema.json": schema}


def _values(field: FieldInfo) -> str:
    bounds = [
        f"{words} {getattr(rule, key):g}"
        for rule in field.metadata
        for key, words in _BOUNDS.items()
        if hasattr(rule, key)
    ]
    return ", ".join([*(f"`{choice}`" for choice in _choices(field.annotation)), *bounds])


def _choices(annotation: Any) -> list[str]:
    parts = get_args(annotation)
    return list(parts) if get_origin(annotation) is Literal else [each for part in parts for each in _choices(part)]


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "" if "Left out" in (field.description or "") else "required"
    plain = isinstance(field.default, str | int | float) or field.default == [0]
    return f"`{json.dumps(field.default)}`".replace('"', "") if plain else ""


if __name__ == "__main__":
    for name, text in generated().items():
        Path(name).write_text(text, "utf-8")
