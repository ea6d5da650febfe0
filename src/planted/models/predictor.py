"""The one way in which an audit and a repair's proof call a subject."""

import hashlib
import json
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from planted.data.rows import Texts, text_key
from planted.errors import PlantedError
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.decisions import Predictions
from planted.models.subjects.subject import Subject
from planted.progress import log
from planted.store.files import digest, read_table, record_of, write_table
from planted.store.fingerprint import package_state

_BLOCK = 2000  # texts between two chances to store the answers
_STORE_EVERY = 20  # seconds
_FEW, _FEW_SHARE = 5, 0.05  # work goes on past this many texts without an answer, or this share of them
_STOCK_PACKAGES = ("torch.", "transformers.", "peft.", "planted.")
_NOT_THE_MODEL = ("name_or_path", "_name_or_path", "cuts", "token_budget", "revision", "route", "threshold")


class Predictor:
    """Asks a subject for each text once, and counts the texts that get no answer.

    With a `cache` folder, a network's logits are kept on disk under its content, and serve later runs. Any other model
    is asked again in each run, since nothing shows that all that it reads has stayed the same.
    """

    def __init__(self, subject: Subject, cache: Path | None = None) -> None:
        self.subject = subject
        self.unanswered: list[Texts] = []
        self._known: dict[bytes, Predictions] = {}
        self._store: AnswerStore | None = None
        if cache is not None and isinstance(subject, Classifier) and is_stock(subject):
            libraries = [torch.__version__, version("transformers")]
            self._store = AnswerStore(cache / digest([content_digest(subject), package_state(), libraries]))
            for key, logits in self._store.read():
                self._known[key] = Predictions(logits, subject.decide(logits[None])[0])
            if self._known:
                log.info("reusing %s of this model's stored answers", f"{len(self._known):,}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._store:
            self._store.flush()

    def __call__(self, texts: Sequence[Texts]) -> Predictions:
        keys = [text_key(each) for each in texts]
        new = {key: each for key, each in zip(keys, texts, strict=True) if key not in self._known}
        new_keys = list(new)
        for start in range(0, len(new_keys), _BLOCK):
            block = new_keys[start : start + _BLOCK]
            self._ask(block, [new[key] for key in block])
        logits = np.array([self._known[key].logits for key in keys])
        decisions = np.array([self._known[key].decisions for key in keys])
        return Predictions(logits, decisions)

    def _ask(self, keys: list[bytes], texts: list[Texts]) -> None:
        predictions = self.subject.predict(texts)
        for index, key in enumerate(keys):
            self._known[key] = predictions[index]
        if self._store:
            self._store.add(keys, predictions.logits)
        self.unanswered += [texts[index] for index in np.flatnonzero(~predictions.answered)]
        refuse_many_unanswered([self.subject.why_unanswered(each) for each in self.unanswered], len(self._known))


def refuse_many_unanswered(reasons: Sequence[str], asked: int) -> None:
    """Stops work in which more than a few texts, or all of them, got no answer. `reasons` has an entry for each."""
    if reasons and (len(reasons) > max(_FEW, _FEW_SHARE * asked) or len(reasons) == asked):
        raise PlantedError(f"{len(reasons):,} of {asked:,} texts got no answer: {count_reasons(reasons)}.")


def count_reasons(reasons: Sequence[str]) -> str:
    return "; ".join(f"for {count:,}, {reason}" for reason, count in Counter(reasons).most_common(4))


class AnswerStore:
    """One network's logits on disk, by their texts' hashes. Each run adds files of its own, so runs need no lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._keys: list[bytes] = []
        self._logits: list[np.ndarray] = []
        self._flushed = time.monotonic()

    def read(self) -> list[tuple[bytes, np.ndarray]]:
        answers: list[tuple[bytes, np.ndarray]] = []
        for file in sorted(self._folder.glob("*.parquet")):
            table = read_table(file)
            logits = np.array(table["logits"].to_pylist(), record_of(table)["dtype"])
            answers += zip(table["key"].to_pylist(), logits, strict=True)
        return answers

    def add(self, keys: list[bytes], logits: np.ndarray) -> None:
        self._keys += keys
        self._logits.append(logits)
        if time.monotonic() - self._flushed > _STORE_EVERY:
            self.flush()

    def flush(self) -> None:
        """Writes the answers that are not yet on disk. The work does not depend on it, so a failure only warns."""
        if not self._keys:
            return
        logits = np.concatenate(self._logits)
        table = pa.table({"key": self._keys, "logits": logits.tolist()})
        try:
            write_table(self._folder / f"{uuid.uuid4().hex}.parquet", table, {"dtype": str(logits.dtype)})
        except OSError as error:
            log.warning(
                "cannot store the model's answers in %s (%s), so no run can resume", self._folder, error.strerror
            )
        self._keys, self._logits = [], []
        self._flushed = time.monotonic()


def is_stock(model: Classifier) -> bool:
    """Says whether the network runs nothing but its libraries' code, so that its content settles its outputs."""
    for module in model.modules():
        hooks = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        code = [type(module), module.forward, *hooks]
        if not all(str(getattr(part, "__module__", "")).startswith(_STOCK_PACKAGES) for part in code):
            return False
    return True


def content_digest(model: Classifier) -> str:
    """Hashes a network as it was loaded: its weights, its modules with their settings, and its tokenizer."""
    content = hashlib.sha256()
    for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
        content.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        content.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    for module in model.modules():
        content.update(
            json.dumps(_settings(module), default=lambda value: type(value).__name__, skipkeys=True).encode()
        )
    encoder = model.encoder
    content.update(encoder.backend.to_str().encode())
    content.update(repr([encoder.max_length, encoder.keep_end, encoder.backend.encode_special_tokens]).encode())
    return content.hexdigest()


def _settings(module: nn.Module) -> dict[str, object]:
    """Returns a module's class and attributes, less PyTorch's own bookkeeping and where the model came from."""
    attributes = {name: value for name, value in vars(module).items() if name not in _BOOKKEEPING}
    if hasattr(attributes.get("config"), "to_dict"):
        attributes |= {f"config.{name}": value for name, value in attributes["config"].to_dict().items()}
    kept = {name: value for name, value in attributes.items() if name.removeprefix("config.") not in _NOT_THE_MODEL}
    return dict(sorted(kept.items())) | {"class": type(module).__qualname__}


_BOOKKEEPING = set(vars(nn.Module()))
