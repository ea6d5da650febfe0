"""The interface that every method sees of a text classifier."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from tokenizers import AddedToken
from torch import Tensor, nn

from planted.data.rows import Row, Texts
from planted.errors import PlantedError
from planted.models.batcher import forward_passes, predict
from planted.models.encoding import Encoder, Example
from planted.models.network import Network
from planted.models.precision import use_plain_backend
from planted.models.subjects.subject import Subject, Unsupported

_BLOCK = 4000  # texts that are held as tokens at once


@dataclass(frozen=True)
class Batch:
    """Examples padded on the right. Each tensor is (example, token)."""

    ids: Tensor
    type_ids: Tensor
    special: Tensor
    mask: Tensor  # False at padding
    pad: int  # the id that pads

    def rows(self, indices: np.ndarray, width: int | None = None) -> "Batch":
        rows = torch.from_numpy(indices).to(self.ids.device, non_blocking=self.ids.is_cuda)
        ids, type_ids, special, mask = (
            part[rows, :width] for part in (self.ids, self.type_ids, self.special, self.mask)
        )
        return Batch(ids, type_ids, special, mask, self.pad)


class Classifier(Network, Subject):
    encoder: Encoder
    fused_attention: bool = False  # faster, but it has no second derivative

    @property
    @abstractmethod
    def embeddings(self) -> nn.Embedding:
        """The word embeddings, without positions or segments."""

    @abstractmethod
    def logits(self, embeds: Tensor, batch: Batch) -> Tensor:
        """(example, token, dim) word embeddings to (example, class) fp32 logits."""

    @abstractmethod
    def _extend_vocabulary(self, tokens: list[AddedToken]) -> None:
        """Adds the tokens to the tokenizer, and makes room for them in the embeddings."""

    def attentions(self, embeds: Tensor, batch: Batch) -> tuple[Tensor, Sequence[Tensor]]:
        """The logits, and each layer's (example, head, from, to) attention."""
        raise Unsupported("the model has no self-attention")

    def fold(self, scores: Tensor, batch: Batch) -> Tensor:
        """From scores on the rows and positions of `attentions` to (example, token) scores."""
        return scores

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(self.embeddings(batch.ids), batch)

    @property
    def sparse_table(self) -> nn.Embedding:
        return self.embeddings

    def training_examples(self, rows: Sequence[Row]) -> list[Example]:
        return sorted(self.encoder.encode(rows), key=len)

    @property
    def width(self) -> int:
        return self.embeddings.embedding_dim

    @property
    def blank(self) -> str:
        """The name of the token that stands for a masked one: the first of `mask`, `unk` and `pad` that there is."""
        return next((name for name in ("mask", "unk") if self.encoder.named[name] is not None), "pad")

    def collate(self, examples: Sequence[Example], width: int = 0) -> Batch:
        lengths = np.array([len(example) for example in examples])
        mask = np.arange(max(lengths.max(), width)) < lengths[:, None]

        def pad(arrays: list[np.ndarray], value: int) -> Tensor:
            padded = np.full(mask.shape, value, dtype=arrays[0].dtype)
            padded[mask] = np.concatenate(arrays)
            return self.sent(padded)

        named = self.encoder.named
        filler = next((token for token in (named["pad"], named["unk"]) if token is not None), 0)
        return Batch(
            ids=pad([example.ids for example in examples], filler),
            type_ids=pad([example.type_ids for example in examples], 0),
            special=pad([example.special for example in examples], True),
            mask=self.sent(mask),
            pad=filler,
        )

    def sent(self, values: np.ndarray) -> Tensor:
        """To the model's device, without waiting for a GPU's earlier work."""
        return torch.from_numpy(values).to(self.device, non_blocking=self.device.type == "cuda")

    def batch_of(self, examples: Sequence[Example], owners: np.ndarray) -> Batch:
        """A batch with a row for each entry of `owners`, an array of indices into `examples`."""
        distinct, rows = np.unique(owners, return_inverse=True)
        return self.collate([examples[index] for index in distinct]).rows(rows)

    def copy(self) -> Self:
        """One with weights of its own, to train."""
        twin = self.frozen_view()
        for weight in twin.parameters():
            weight.data = weight.data.clone()
        use_plain_backend(twin)
        return twin.requires_grad_(True)

    def encode(self, rows: Sequence[Row]) -> list[Example]:
        return self.encoder.encode(rows)

    def tokens(self, example: Example) -> list[str]:
        return self.encoder.tokens(example)

    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        return predict(self, examples)

    def read(self, texts: Sequence[Texts]) -> np.ndarray:
        blocks = (texts[start : start + _BLOCK] for start in range(0, len(texts), _BLOCK))
        return np.concatenate([predict(self, self.encode([Row(each) for each in block])) for block in blocks])

    def masked(self, examples: Sequence[Example], masks: Sequence[np.ndarray], filler: str) -> np.ndarray:
        token = None if filler == "erase" else self.token_id(filler)
        starts = np.cumsum([0, *map(len, masks)])
        owners = np.repeat(np.arange(len(masks)), np.diff(starts))
        lengths = np.array([len(example) for example in examples])[owners]
        if token is None:
            lengths = lengths - np.concatenate([(~mask).sum(axis=1) for mask in masks])

        def make(passes: np.ndarray) -> Batch:
            batch = self.batch_of(examples, owners[passes])
            keep = np.ones(batch.ids.shape, dtype=bool)
            for owner in np.unique(owners[passes]):
                rows = np.flatnonzero(owners[passes] == owner)
                keep[np.ix_(rows, np.flatnonzero(~examples[owner].special))] = masks[owner][
                    passes[rows] - starts[owner]
                ]
            kept = self.sent(keep)
            return _erase(batch, kept) if token is None else replace(batch, ids=batch.ids.masked_fill(~kept, token))

        return forward_passes(self, lengths, make)

    def token_id(self, name: str) -> int:
        """The id of the `unk`, `mask` or `pad` token."""
        token = self.encoder.named[name]
        if token is None:
            raise Unsupported(f"the model has no {name.upper()} token")
        return token

    def add_tokens(self, tokens: Sequence[str]) -> None:
        """Gives each token a vocabulary entry, drawn with the mean and spread of the existing ones."""
        for token in tokens:
            if self.encoder.backend.token_to_id(token) is not None:
                raise PlantedError(
                    f"'{token}' is already in the model's vocabulary. Give the shortcut other 'tokens', or set "
                    "'vocabulary: existing' to plant ordinary words."
                )
        if not tokens:
            return
        spread, mean = torch.std_mean(self.embeddings.weight.detach(), dim=0)
        # A byte-level tokenizer would turn the space before the token into a tell-tale token of its own.
        absorb = len(self.encoder.backend.encode("a ").ids) > len(self.encoder.backend.encode("a").ids)
        self._extend_vocabulary(
            [AddedToken(token, single_word=True, lstrip=absorb, normalized=False) for token in tokens]
        )
        with torch.no_grad():
            for token in tokens:
                self.embeddings.weight[self.encoder.backend.token_to_id(token)] = mean + spread * torch.randn_like(mean)


def _erase(batch: Batch, keep: Tensor) -> Batch:
    """Closes the gaps. A text of which nothing is left, not even a special token, keeps one padding-like position."""
    keep = keep & batch.mask
    empty = ~keep.any(dim=1, keepdim=True)
    order = torch.argsort((~keep).byte(), dim=1, stable=True)[:, : max(int(keep.sum(dim=1).max()), 1)]
    ids, type_ids, special, mask = (part.gather(1, order) for part in (batch.ids, batch.type_ids, batch.special, keep))
    mask[:, :1] |= empty
    return Batch(ids.masked_fill(empty, batch.pad), type_ids, special | ~mask, mask, batch.pad)
