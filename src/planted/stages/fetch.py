"""The stages that need the network. Later stages read only what these have stored."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from planted.errors import PlantedError, first_line
from planted.models.subjects.hub import download
from planted.pipeline.jobs import Job

# What a hub data set may call each split. Where it has several of these names, the last one counts.
_HUB_SPLIT_NAMES = {"train": ["train"], "validation": ["validation", "valid", "val", "dev"], "test": ["test"]}
_TIMEOUT_SECONDS = 60


def model(job: Job) -> None:
    """Stores the files of a hub model, with its commit."""
    snapshot = download(job.settings["hub"], job.settings["revision"])
    with job.write_folder(revision=snapshot.commit) as folder:
        for file in snapshot.files:
            shutil.copyfile(snapshot.folder / file, folder / file)


def dataset(job: Job) -> None:
    """Stores a hub data set as one Parquet file for each split, with its commit."""
    import pyarrow.parquet as pq
    from datasets import load_dataset

    name = job.settings["hub"]
    revision = job.settings.get("revision")
    with _downloading(f"Cannot load the hub data set '{name}'", "Check the name, 'subset' and the network."):
        if not os.path.isdir(name):
            revision = _commit_of(name, revision)
        splits = load_dataset(name, job.settings.get("subset"), revision=revision)
    hub_names = _match_splits(list(splits))
    if "train" not in hub_names:
        raise PlantedError(f"'{name}' has the splits {', '.join(splits)}, and none to train on. Save files from it.")
    with job.write_folder(revision=revision, splits=hub_names) as folder:
        for split, hub_name in hub_names.items():
            table = splits[hub_name].with_format("arrow")[:]
            features = {"info": {"features": splits[hub_name].features.to_dict()}}  # they hold the classes' names
            table = table.replace_schema_metadata({"huggingface": json.dumps(features)})
            pq.write_table(table, folder / f"{split}.parquet")


def _commit_of(name: str, revision: str | None) -> str | None:
    """Returns the commit that a data set's revision names. Offline, the revision stays, and the cached copy is read."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return HfApi().dataset_info(name, revision=revision).sha
    except HfHubHTTPError:  # the hub has answered, and refuses
        raise
    except Exception:  # its client raises many kinds when there is no connection
        return revision


def _match_splits(available: list[str]) -> dict[str, str]:
    """Returns a hub data set's names for those of our splits that it has. A single split is for training."""
    if len(available) == 1:
        return {"train": available[0]}
    hub_names = {}
    for split, candidates in _HUB_SPLIT_NAMES.items():
        for candidate in candidates:
            if candidate in available:
                hub_names[split] = candidate
    return hub_names


def hub_file(job: Job) -> None:
    """Stores one file of a hub data set, under the name `file`."""
    from huggingface_hub import hf_hub_download

    name = job.settings["hub"]
    file = job.settings["file"]
    with _downloading(f"Cannot download {file} of the hub data set '{name}'"):
        cached = Path(hf_hub_download(name, file, repo_type="dataset"))
    with job.write_folder(revision=cached.parent.name) as folder:  # the hub's cache has a folder for each commit
        shutil.copyfile(cached, folder / "file")


def url(job: Job) -> None:
    """Stores the file at a URL, under the name `archive`."""
    address = job.settings["url"]
    with job.write_folder(revision=None) as folder:
        with (
            _downloading(f"Cannot download {address}"),
            urlopen(address, timeout=_TIMEOUT_SECONDS) as reply,
            (folder / "archive").open("wb") as file,
        ):
            shutil.copyfileobj(reply, file)
        bytes_missing = reply.length
        if bytes_missing:
            raise PlantedError(f"The download of {address} broke off. Run again.")


@contextmanager
def _downloading(
    message: str, advice: str = "Check the address and the network, or download it and give its path."
) -> Iterator[None]:
    """Turns any error in the block into one with this message, its cause and the advice."""
    try:
        yield
    except Exception as error:  # the hub's client raises many kinds
        raise PlantedError(f"{message} ({first_line(error)}). {advice}") from error
