"""Models on the Hugging Face hub, as folders in its cache."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from planted.errors import PlantedError, first_line

_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin", "adapter_model.safetensors", "adapter_model.bin")
_SMALL_FILE = re.compile(r".*\.(json|txt|model|codes|jinja|spm|tiktoken|vocab|md)|LICENSE|NOTICE")


class Snapshot(NamedTuple):
    """One commit of a model on the hub, and the names of its files that were downloaded."""

    folder: Path
    commit: str
    files: list[str]


def download(name: str, revision: str | None, check: Callable[[Path], None] = lambda folder: None) -> Snapshot:
    """Downloads the commit that a revision names now. `check` sees the folder before the weights are fetched.

    It goes file by file, since some mirrors of the hub cannot list a commit's tree, which `snapshot_download` needs.
    """
    from huggingface_hub import hf_hub_download

    with _reaching(name, revision):
        folder = _snapshot_folder(name, revision)
        listed = _files_of(name, folder)
        small_files = [file for file in listed if _SMALL_FILE.fullmatch(file)]
        for file in small_files:
            hf_hub_download(name, file, revision=folder.name)
    check(folder)
    weights = _weights(listed)
    if not weights:
        raise PlantedError(f"The hub's '{name}' has no PyTorch weights. Name a transformers model.")
    with _reaching(name, revision):
        for file in weights:
            hf_hub_download(name, file, revision=folder.name)
    return Snapshot(folder, folder.name, weights + small_files)


def _snapshot_folder(name: str, revision: str | None) -> Path:
    """Fetches the config of a model or of an adapter, and returns its folder, whose name is the commit."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent
    except EntryNotFoundError:
        return Path(hf_hub_download(name, "adapter_config.json", revision=revision)).parent


def _files_of(name: str, folder: Path) -> list[str]:
    """Lists the commit's top-level files. Without a network, what the cache holds has to do."""
    from huggingface_hub import list_repo_files

    try:
        listed = list_repo_files(name, revision=folder.name)
    except Exception:  # the hub's client raises many kinds
        listed = os.listdir(folder)
        if not _weights(listed):
            raise
    return [file for file in listed if "/" not in file]


def _weights(files: list[str]) -> list[str]:
    """Returns the weight files of the first format that is there."""
    for pattern in _WEIGHTS:
        matching = fnmatch.filter(files, pattern)
        if matching:
            return matching
    return []


@contextmanager
def _reaching(name: str, revision: str | None) -> Iterator[None]:
    """Turns any failure to get a model from the hub into a plain error."""
    try:
        yield
    except Exception as error:  # the hub's client raises many kinds
        at_revision = f" at the revision '{revision}'" if revision else ""
        raise PlantedError(
            f"There is no folder '{name}', and the hub does not give such a model{at_revision} ({first_line(error)}). "
            "Check the name, the network and, for a private model, HF_TOKEN."
        ) from error
