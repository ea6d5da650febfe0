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

_SPLITS = {"train": ["train"], "validation": ["validation", "valid", "val", "dev"], "test": ["test"]}


def model(job: Job) -> None:
    snapshot = download(job.settings["hub"], job.settings["revision"])
    with job.write_folder(revision=snapshot.commit) as folder:
        for file in snapshot.files:
            shutil.copyfile(snapshot.folder / file, folder / file)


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
        raise PlantedError(f"{fault} ({first_line(error)}). {advice}") from error
