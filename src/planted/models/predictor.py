"""The one way in which an audit and a repair's proof call a subject."""

import hashlib
import json
import math
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from planted.data.rows import Texts, text_key
from planted.errors import PlantedError
from planted.models.links import linked
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.decisions import Predictions
from planted.models.subjects.subject import Subject, count_reasons
from planted.models.subjects.transformer import Transformer
from planted.progress import log
from planted.store.files import digest, read_table, record_of, write_table
from planted.store.fingerprint import package_state

_BLOCK_ON_CPU, _BLOCK = 8192, 131_072  # tokens between two chances to store the answers and to tell the time
_BYTES_PER_TOKEN = 6  # of a text without spaces
_ASKED_TWICE = 60  # texts
_JITTER = 0.01  # a score may vary by this much between calls, from rounding alone
_STORE_EVERY = 20  # seconds
_FEW, _FEW_SHARE = 5, 0.05  # work goes on past this many texts without an answer, or this share of them
_COMPARED_FIRST = 8  # dimensions of the embeddings
_STOCK_PACKAGES = ("torch.", "transformers.", "peft.", "planted.")
_NOT_THE_MODEL = ("name_or_path", "_name_or_path", "cuts", "token_budget", "revision", "route", "threshold")


class BudgetSpent(Exception):
    """The texts that were asked for would take more tokens than are left."""


class Predictor:
    """Asks a subject for each text once, counts the tokens, and notes the texts that get no answer.

    With a `cache` folder, a network's logits are kept on disk under its content, and serve later runs. Any other model
    is asked again in each run, since nothing shows that all that it reads has stayed the same. A stored answer counts
    against the budget like a new one, so that the cache changes the time and never the result.
    """

    def __init__(self, subject: Subject, cache: Path | None = None) -> None:
        self.subject = subject
        self.budget: float = math.inf
        self.tokens = 0  # charged to the budget
        self.tokens_waiting = 0  # of those, in the part of a call that is yet to be answered
        self.tokens_read = 0  # by the model itself, in `seconds`
        self.seconds = 0.0
        self.after_block: Callable[[], None] = lambda: None
        # Returns the answers that another model has for this one, among those of some texts.
        self.answers_elsewhere: Callable[[Sequence[Texts]], Mapping[Texts, Predictions]] = lambda texts: {}
        self.repeats = True  # the model gives the same answer for the same text
        self.unanswered: dict[Texts, str] = {}  # each text with the reason
        self._known: dict[bytes, Predictions] = {}
        self._stored: dict[bytes, np.ndarray] = {}
        self._store: AnswerStore | None = None
        self._first_alike = _first_tokens_alike(subject)
        if cache is not None and isinstance(subject, Classifier) and is_stock(subject):
            libraries = [torch.__version__, version("transformers")]
            self._store = AnswerStore(cache / digest([content_digest(subject), package_state(), libraries]))
            self._stored = dict(self._store.read())
            if self._stored:
                log.info("reusing %s of this model's stored answers", f"{len(self._stored):,}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._store:
            self._store.flush()

    def __call__(self, texts: Sequence[Texts]) -> Predictions:
        """Returns the predictions. Raises BudgetSpent, before any work, if the budget does not cover them all."""
        keys = self.keys(texts)
        new = {}
        for key, row_texts in zip(keys, texts, strict=True):
            if key not in self._known or not self.repeats:
                new[key] = row_texts
        lengths = self.count_tokens(list(new.values()))
        self.charge(sum(lengths))
        self.tokens_waiting = sum(lengths)
        for block in self._blocks(list(new), lengths):
            self._ask(block, [new[key] for key in block])
            self.tokens_waiting -= sum(block.values())
            self.after_block()
        logits = np.array([self._known[key].logits for key in keys])
        decisions = np.array([self._known[key].decisions for key in keys])
        return Predictions(logits, decisions)

    def keys(self, texts: Sequence[Texts]) -> list[bytes]:
        """Returns the keys under which the answers are kept. Texts that a network cannot tell apart may share one."""
        if self._first_alike is None:
            return [text_key(row_texts) for row_texts in texts]
        assert isinstance(self.subject, Classifier)
        readings = self.subject.encoder.ids_of(texts)
        return [hashlib.blake2b(self._first_alike[ids].tobytes(), digest_size=16).digest() for ids in readings]

    def remembered(self, texts: Texts) -> Predictions:
        """Returns the latest prediction for a text that has been asked for."""
        return self._known[self.keys([texts])[0]]

    def charge(self, tokens: int) -> None:
        """Counts tokens against the budget, or raises BudgetSpent."""
        if self.tokens + tokens > self.budget:
            raise BudgetSpent
        self.tokens += tokens

    def count_tokens(self, texts: Sequence[Texts]) -> list[int]:
        """Counts the tokens that a network reads of each text. For any other model, a word is a token."""
        if isinstance(self.subject, Classifier):
            encoder = self.subject.encoder
            return [min(len(ids), encoder.max_length) for ids in encoder.ids_of(texts)]
        lengths = []
        for row_texts in texts:
            text = " ".join(row_texts)
            lengths.append(max(len(text.split()), len(text.encode()) // _BYTES_PER_TOKEN))
        return lengths

    def check_repeats(self, texts: Sequence[Texts]) -> None:
        """Asks for some texts a second time. If the answers differ, no answer is reused from then on."""
        if isinstance(self.subject, Classifier) and is_stock(self.subject):
            return
        texts = texts[:_ASKED_TWICE]
        first = self(texts)
        self.repeats = False
        second = self(texts)
        both = first.answered & second.answered
        scores = [linked(answers.logits[both], self.subject.link) for answers in (first, second)]
        same_decisions = np.array_equal(first.decisions[both], second.decisions[both])
        self.repeats = same_decisions and np.allclose(scores[0], scores[1], rtol=_JITTER, atol=_JITTER)

    def _blocks(self, keys: list[bytes], lengths: list[int]) -> Iterator[dict[bytes, int]]:
        """Yields the texts in parts of about a block's tokens, each part as its texts' lengths under their keys."""
        is_slow = isinstance(self.subject, Classifier) and self.subject.device.type == "cpu"
        size = _BLOCK_ON_CPU if is_slow else _BLOCK
        block: dict[bytes, int] = {}
        tokens = 0
        for key, length in sorted(zip(keys, lengths, strict=True), key=lambda item: item[1]):
            block[key] = length
            tokens += length
            if tokens >= size:
                yield block
                block, tokens = {}, 0
        if block:
            yield block

    def _ask(self, block: dict[bytes, int], texts: list[Texts]) -> None:
        """Gets a block's answers. The model reads only the texts whose answers cannot be had otherwise."""
        elsewhere = self.answers_elsewhere(texts)
        to_read = {}
        for key, row_texts in zip(block, texts, strict=True):
            if row_texts in elsewhere:
                self._known[key] = elsewhere[row_texts]
            elif key in self._stored:
                logits = self._stored.pop(key)
                self._known[key] = Predictions(logits, self.subject.decide(logits[None])[0])
            else:
                to_read[key] = row_texts
        if not to_read:
            return
        if not self.repeats:
            self.subject = self.subject.afresh()
        started = time.monotonic()
        predictions = self.subject.predict(list(to_read.values()))
        self.seconds += time.monotonic() - started
        self.tokens_read += sum(block[key] for key in to_read)
        for index, key in enumerate(to_read):
            self._known[key] = predictions[index]
        if self._store:
            self._store.add(list(to_read), predictions.logits)
        for row_texts in compress(to_read.values(), ~predictions.answered):
            self.unanswered[row_texts] = self.subject.why_unanswered(row_texts)
        refuse_many_unanswered(list(self.unanswered.values()), len(self._known))


def _first_tokens_alike(subject: Subject) -> np.ndarray | None:
    """Returns for each token the first one with the same embedding, or None if no two words share one.

    They do after a repair, whose hundreds of words then cost the model no more than one.
    """
    if not (isinstance(subject, Transformer) and subject.pads and is_stock(subject)):
        return None
    table = subject.embeddings.weight.detach()
    _, first_with_start, start_of_token = np.unique(
        table[:, :_COMPARED_FIRST].float().numpy(force=True), axis=0, return_index=True, return_inverse=True
    )
    first_alike = np.arange(len(table))
    special_ids = set(subject.tokenizer.all_special_ids)
    for token in np.flatnonzero(first_with_start[start_of_token] != first_alike).tolist():
        first = int(first_with_start[start_of_token[token]])
        if special_ids.isdisjoint((token, first)) and torch.equal(table[token], table[first]):
            first_alike[token] = first
    return first_alike if (first_alike != np.arange(len(table))).any() else None


def refuse_many_unanswered(reasons: Sequence[str], asked: int) -> None:
    """Stops work in which more than a few texts, or all of them, got no answer. `reasons` has an entry for each."""
    if reasons and (len(reasons) > max(_FEW, _FEW_SHARE * asked) or len(reasons) == asked):
        raise PlantedError(f"{len(reasons):,} of {asked:,} texts got no answer: {count_reasons(reasons)}.")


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
