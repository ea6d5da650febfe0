"""Loading what a model folder holds with the stock classes of transformers, or refusing it. Its code is never run."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from planted.errors import PlantedError, first_line
from planted.models.subjects.hub import download

ADAPTER_CONFIG = "adapter_config.json"
LOAD_IT_YOURSELF = "Load it yourself, and give it as (model, tokenizer), or as a module:name that builds that pair."
_LFS_POINTER = b"version https://git-lfs"
# Checkpoints often carry these, and no stock head reads them.
_IDLE_WEIGHTS = re.compile(r"(^|\.)(pooler\.dense\.(weight|bias)|position_ids|masked_bias|attn\.bias|inv_freq)$")


class Folder(NamedTuple):
    """A model's files on this machine."""

    name: str  # as the user gave it
    path: Path
    commit: str | None = None  # of a model from the hub

    def settings(self, file: str) -> dict[str, Any]:
        """Returns the content of one of its JSON files, or nothing if it has no such file."""
        path = self.path / file
        return json.loads(path.read_bytes()) if path.exists() else {}


class Loaded(NamedTuple):
    """A model and its tokenizer, and how well the folder's weights fitted the model's class."""

    model: Any
    tokenizer: Any
    missing: set[str]  # weights that the class needs and the folder lacks, or has in another shape
    unused: set[str]  # weights that the folder holds and the class has no place for


def locate(source: str | os.PathLike[str], revision: str | None = None, head: str | None = None) -> Folder:
    """Finds a folder, or downloads a hub name, and checks that stock code can load it.

    With a `head`, such as "ForSequenceClassification", the folder must have been saved by a stock class of that kind.
    """
    name = os.fspath(source)
    path = Path(name).expanduser()
    if path.is_file():
        raise PlantedError(f"The model {name} is a file. Give the folder that holds it, or a .joblib file.")
    if not path.is_dir():
        snapshot = download(name, revision, lambda folder: _check(Folder(name, folder), head))
        return Folder(name, snapshot.folder, snapshot.commit)
    if revision is not None:
        raise PlantedError(f"{name} is a folder, and only a model on the hub has a revision. Leave the revision out.")
    _check(Folder(name, path), head)
    return Folder(name, path)


def load_pretrained(folder: Folder, auto_class: Any, **options: Any) -> Loaded:
    """Loads the model with one of transformers' Auto classes, and its tokenizer."""
    from transformers.utils import logging as transformers_logging  # many jobs load no model

    transformers_logging.disable_progress_bar()
    with loading(folder.name):
        model, report = auto_class.from_pretrained(
            folder.path, output_loading_info=True, use_kernels=False, trust_remote_code=False, **options
        )
    unused = {name for name in report["unexpected_keys"] if not _IDLE_WEIGHTS.search(name)}
    misshapen = {name for name, *_ in report["mismatched_keys"]}
    return Loaded(model, load_tokenizer(folder), set(report["missing_keys"]) | misshapen, unused)


def load_tokenizer(folder: Folder) -> Any:
    """Loads a folder's tokenizer. Refuses the empty one that transformers makes up where there is none."""
    from transformers import AutoTokenizer

    with loading(folder.name):
        tokenizer = AutoTokenizer.from_pretrained(folder.path, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise PlantedError(f"{folder.name} has no tokenizer. Add it with tokenizer.save_pretrained.")
    return tokenizer


def refuse_unused(folder: Folder, model: Any, unused: Iterable[str]) -> None:
    """Refuses a folder with weights that the loaded model does not use, since it then holds another model."""
    names = sorted(unused)
    if names:
        raise PlantedError(
            f"{folder.name} holds weights that {type(model).__name__} has no place for ({', '.join(names[:4])}), so it "
            f"is another kind of model. {LOAD_IT_YOURSELF}"
        )


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turns whatever a library raises while it loads a model into a plain error."""
    try:
        yield
    except PlantedError:
        raise
    except (Exception, SystemExit) as error:
        raise PlantedError(
            f"Cannot load the model {name} ({type(error).__name__}: {first_line(error)}). Check that its files are "
            "whole, and that it loads with the libraries installed here."
        ) from error


def _check(folder: Folder, head: str | None) -> None:
    """Refuses a folder that is incomplete, needs code of its own, or was not saved with this kind of `head`."""
    with loading(folder.name):
        _refuse_lfs_pointers(folder)
        _refuse_own_code(folder)
        if head:
            _refuse_other_architecture(folder, head)


def _refuse_lfs_pointers(folder: Folder) -> None:
    """Refuses a folder in which a Git LFS pointer stands for a file that is needed.

    A pointer among the weights does no harm where whole weights lie beside it, in a format that is preferred.
    """
    files = sorted(folder.path.glob("*.safetensors")) or sorted(folder.path.glob("*model*.bin"))
    files += sorted(folder.path.glob("*.json"))
    for file in files:
        with file.open("rb") as content:
            if content.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise PlantedError(
                    f"{file} is a Git LFS pointer, and not the file itself. Run `git lfs pull`, or in GitHub Actions "
                    "check out with `lfs: true`."
                )


def _refuse_own_code(folder: Folder) -> None:
    """Refuses a folder that can be loaded only by running code that it brings."""
    if (folder.path / "config_setfit.json").exists() or (folder.path / "model_head.pkl").exists():
        raise PlantedError(
            f"{folder.name} is a SetFit model, whose head is a pickle that runs code when it is loaded. If you trust "
            "it, load it with SetFitModel.from_pretrained, and give that model or a module:name that builds it."
        )
    for file in "config.json", "tokenizer_config.json":
        if folder.settings(file).get("auto_map"):
            raise PlantedError(
                f"{folder.name} has code of its own (auto_map in its {file}), which is not run unasked, and a stock "
                f"class may compute something else. {LOAD_IT_YOURSELF} That takes trust_remote_code=True."
            )


def _refuse_other_architecture(folder: Folder, head: str) -> None:
    """Refuses a folder unless it was saved by a stock class whose name ends with `head`."""
    import transformers

    if (folder.path / ADAPTER_CONFIG).exists():  # a config beside an adapter names the base model's class
        return
    if not (folder.path / "config.json").exists():
        raise PlantedError(f"The folder {folder.name} has no config.json. Write the model there with save_pretrained.")
    for name in folder.settings("config.json").get("architectures") or ():
        if name not in transformers.__all__:
            raise PlantedError(f"{folder.name} was saved by {name}, which is no stock class. {LOAD_IT_YOURSELF}")
        if not name.endswith(head):
            raise PlantedError(
                f"{folder.name} holds a {name}, and so has no trained weights for classifying whole texts. Use a "
                "fine-tuned classifier, or give a function that turns this model's outputs into scores."
            )
