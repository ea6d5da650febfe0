"""Reading a config file, with errors that name the key."""

import json
import os
import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from planted.config.parts import Dataset
from planted.config.schema import Config
from planted.config.section import Section, as_name
from planted.config.verbs import AnyConfig, Audit, Compare, Repair
from planted.errors import PlantedError, suggest

AnySection = TypeVar("AnySection", bound=Section)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' is repeated", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def read_settings(path: Path) -> dict[str, Any]:
    """A config file's keys, not yet checked. The experiment takes the file's name unless it has its own."""
    try:
        raw = path.read_bytes()
        settings = json.loads(raw) if path.suffix == ".json" else yaml.load(raw, _Loader)  # YAML misreads \u pairs
    except OSError as error:
        raise PlantedError(f"Cannot read the config {path}: {error.strerror}. `planted init` writes one.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise PlantedError(f"{path}{line}: {error.problem}. Mend the YAML there; indent with spaces.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise PlantedError(f"{path} is not readable ({error}). Save it as YAML in UTF-8.") from error
    if not isinstance(settings, dict):
        raise PlantedError(f"{path} holds no 'key: value' settings. `planted init` writes an example.")
    return settings if path.stem == "config" else {"name": as_name(path.stem), **settings}


def dataset_at(location: str | os.PathLike[str], /, **options: Any) -> Dataset:
    """Returns the settings of the data at a path. Options that are None take their defaults."""
    given = {key: value for key, value in options.items() if value is not None}
    stem = Path(os.path.abspath(location)).name.split(".")[0].strip("*?")
    return check(Dataset, {"name": as_name(stem or "data"), "path": os.fspath(location), **given}, "the options")


def check_config(settings: dict[str, Any], origin: str = "the config") -> AnyConfig:
    verbs: dict[str, type[AnyConfig]] = {"audit": Audit, "repair": Repair, "compare": Compare}
    if "model" in settings and "dataset" in settings and (verb := verbs.get(str(settings.get("study")))):
        return check(verb, settings, "the options")
    return check(Config, settings, origin)


def check(section: type[AnySection], settings: dict[str, Any], origin: str) -> AnySection:
    try:
        return section.model_validate(settings)
    except ValidationError as error:
        faults = "\n".join(f"  {_describe(fault)}" for fault in error.errors())
        raise PlantedError(f"Please correct {origin}:\n{faults}") from None


def _describe(fault: ErrorDetails) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
    match fault["type"]:
        case "value_error":
            message = str(fault["ctx"]["error"])
        case "missing":
            message = "this key is required. Add it."
        case "literal_error":
            choices = re.findall(r"'([^']+)'", fault["ctx"]["expected"])
            message = f"'{fault['input']}' is not valid. {suggest(str(fault['input']), choices)}"
        case "string_pattern_mismatch":
            message = f"'{fault['input']}' cannot name a folder. Use letters, digits, '_', '.' and '-'."
        case "model_type":
            message = f"write this as {{key: value, ...}}, not {fault['input']!r}."
        case _:
            message = f"{fault['msg'][0].lower()}{fault['msg'][1:]}, not {fault['input']!r}."
    return f"{key}: {message}" if key else message
