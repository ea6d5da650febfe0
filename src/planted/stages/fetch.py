"""The stages that need the network. Later stages read only what these have stored."""

import fnmatch
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from planted.errors import PlantedError
from planted.pipeline.jobs import Job

_SPLITS = {"train": ["train"], "validation": ["validation", "valid", "val", "dev"], "test": ["test"]}
_TEXT_FILES = (".json", ".txt", ".model", ".codes", ".jinja")


def model(job: Job) -> None:
    """File by file, since some mirrors of the hub cannot list a commit's tree, which `snapshot_download` needs."""
    from huggingface_hub import hf_hub_download, list_repo_files

    name, revision = job.settings["hub"], job.settings["revision"]
    advice = "Check the name, the network and, for a private model, HF_TOKEN."
    with _downloading(f"There is no folder '{name}', and the hub does not give such a model", advice):
        snapshot = Path(hf_hub_download(name, "config.json", revision=revision)).parent
        try:
            listed = list_repo_files(name, revision=revision)
        except Exception:  # without a network, what the hub's cache holds has to do
            if not _weights(listed := os.listdir(snapshot)):
                raise
        listed = [file for file in listed if "/" not in file]
        wanted = _weights(listed) + [file for file in listed if file.endswith(_TEXT_FILES)]
        files = [Path(hf_hub_download(name, file, revision=snapshot.name)) for file in wanted]
    if not _weights(listed):
        raise PlantedError(f"The hub's '{name}' has no PyTorch weights. Name a transformers model.")
    with job.write_folder(revision=snapshot.name) as folder:
        for file in files:
            shutil.copyfile(file, folder / file.name)


def _weights(files: list[str]) -> list[str]:
    return fnmatch.filter(files, "model*.safetensors") or fnmatch.filter(files, "pytorch_model*.bin")


def dataset(job: Job) -> None:
    import pyarrow.parquet as pq
    from datasets import load_dataset
    from huggingface_hub import HfApi

    name, revision = job.settings["hub"], job.settings.get("revision")
    with _downloading(f"Cannot load the hub data set '{name}'", "Check the name, 'subset' and the network."):
        if not os.path.isdir(name):
            revision = HfApi().dataset_info(name, revision=revision).sha
        splits = load_dataset(name, job.settings.get("subset"), revision=revision)
    found = {ours: theirs for ours, names in _SPLITS.items() for theirs in names if theirs in splits}
    if len(splits) == 1:
        found = {"train": next(iter(splits))}
    if "train" not in found:
        raise PlantedError(f"'{name}' has the splits {', '.join(splits)}, and none to train on. Save files from it.")
    with job.write_folder(revision=revision, splits=found) as folder:
        for ours, theirs in found.items():
            table = splits[theirs].with_format("arrow")[:]
            features = {"info": {"features": splits[theirs].features.to_dict()}}
            pq.write_table(
                table.replace_schema_metadata({"huggingface": json.dumps(features)}), folder / f"{ours}.parquet"
            )


def hub_file(job: Job) -> None:
    """One file of a hub data set."""
    from huggingface_hub import hf_hub_download

    name, file = job.settings["hub"], job.settings["file"]
    with _downloading(f"Cannot download {file} of the hub data set '{name}'"):
        found = Path(hf_hub_download(name, file, repo_type="dataset"))
    with job.write_folder(revision=found.parent.name) as folder:
        shutil.copyfile(found, folder / "file")


def url(job: Job) -> None:
    address = job.settings["url"]
    with job.write_folder(revision=None) as folder:
        with (
            _downloading(f"Cannot download {address}"),
            urlopen(address, timeout=60) as reply,
            (folder / "archive").open("wb") as file,
        ):
            shutil.copyfileobj(reply, file)
        if reply.length:
            raise PlantedError(f"The download of {address} broke off. Run again.")


@contextmanager
def _downloading(
    fault: str, advice: str = "Check the address and the network, or download it and give its path."
) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client raises many kinds
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise PlantedError(f"{fault} ({cause}). {advice}") from error
