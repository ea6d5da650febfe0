"""A repaired model as a folder like its original's: in the same dtype, and with the same extra files."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

import torch

from planted.models.subjects.classifier import Classifier
from planted.models.subjects.load import save_classifier
from planted.store.folders import files_under

# These hold the original's weights, or describe them, and would pass for the repair's.
_WEIGHTS = re.compile(
    r".*\.(safetensors|pt|pth|ckpt|h5|msgpack|onnx|onnx_data|ot|gguf|tflite|mlmodel|index\.json)"
    r"|(pytorch_model|adapter_model|openvino_model|optimizer|weight).*\.(bin|xml)|adapter_config\.json|artifact\.json"
)
_TOOL_FILES = (".git", ".cache", ".snakemake_timestamp", ".repaired", "__pycache__")


class Origin(NamedTuple):
    """How the user keeps a transformer."""

    dtype: torch.dtype
    folder: Path | None


def origin_of(model: Classifier) -> Origin:
    """Returns the dtype and the folder that a transformer came in. Any other model has fp32 and no folder."""
    return Origin(getattr(model, "original_dtype", torch.float32), getattr(model, "folder", None))


def round_to(model: Classifier, dtype: torch.dtype) -> None:
    """Rounds the weights as saving them will, so that the proof is of the model that the user gets."""
    for weight in model.parameters():
        weight.data = weight.data.to(dtype).float()


def export_model(model: Classifier, original: Origin, folder: Path) -> None:
    """Writes the model into a new folder."""
    folder.mkdir()
    if original.folder:
        for file in _extra_files(original.folder):
            copy = folder / file.relative_to(original.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    save_classifier(model.frozen_view().to(original.dtype), folder)


def _extra_files(folder: Path) -> list[Path]:
    """Lists the files but for weights, and for subfolders that hold weights, such as a trainer's checkpoints."""
    files = []
    excluded = set()  # names directly in the folder: of weights, and of subfolders that hold some
    for file in files_under(folder):
        parts = file.relative_to(folder).parts
        if any(part in _TOOL_FILES for part in parts):
            continue
        files.append(file)
        if _WEIGHTS.fullmatch(file.name):
            excluded.add(parts[0])
    return [file for file in files if file.relative_to(folder).parts[0] not in excluded]
