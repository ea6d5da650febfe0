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
_VERB_CONFIGS: dict[str, type[AnyConfig]] = {"audit": Audit, "repair": Repair, "compare": Compare}


class _Loader(yaml.SafeLoader):
    """A YAML loader that refuses a repeated key, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        earlier_keys = []
        for key, _ in node.value:
            if key.value in earlier_keys:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' is repeated", problem_mark=key.start_mark)
            earlier_keys.append(key.value)
        return super().construct_mapping(node, deep)


def read_settings(path: Path) -> dict[str, Any]:
    """Returns a config file's keys, not yet checked. The experiment takes the file's name unless it has its own."""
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
    if path.stem == "config":
        return settings
    return {"name": as_name(path.stem), **settings}


def dataset_at(location: str | os.PathLike[str], /, **options: Any) -> Dataset:
    """Returns the settings of the data at a path. Options that are None take their defaults."""
    given = {key: value for key, value in options.items() if value is not None}
    file_name = Path(os.path.abspath(location)).name
    stem = file_name.split(".")[0].strip("*?")
    settings = {"name": as_name(stem or "data"), "path": os.fspath(location), **given}
    return check(Dataset, settings, "the options")


def check_config(settings: dict[str, Any], origin: str = "the config") -> AnyConfig:
    """Returns the checked config of an experiment or of a verb. An error names `origin` as what to correct."""
    verb = _VERB_CONFIGS.get(str(settings.get("study")))
    if verb and "model" in settings and "dataset" in settings:
        return check(verb, settings, "the options")
    return check(Config, settings, origin)


def check(section: type[AnySection], settings: dict[str, Any], origin: str) -> AnySection:
    """Returns the settings as a `section`, or raises an error with a line for each fault in `origin`."""
    try:
        return section.model_validate(settings)
    except ValidationError as error:
        faults = "\n".join(f"  {_describe(fault)}" for fault in error.errors())
        raise PlantedError(f"Please correct {origin}:\n{faults}") from None


def _describe(fault: ErrorDetails) -> str:
    """Returns one of pydantic's errors as the key, such as `models[0].name`, and what is wrong with it."""
    key = ""
    for part in fault["loc"]:
        key += f"[{part}]" if isinstance(part, int) else f".{part}"
    key = key.lstrip(".")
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
