"""A classifier that reads an example in several views: a long document's windows, or a question with each choice.

To the methods it is one model over one sequence, so all of them explain the whole document unchanged. A query counts
as special tokens, which no method perturbs or ranks.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from tokenizers import AddedToken
from torch import Tensor, nn

from planted.data.rows import CHOICE_SEPARATOR, Row
from planted.errors import PlantedError
from planted.models.encoding import Encoder, Example
from planted.models.subjects.classifier import Batch, Classifier

VIEWS = "views.json"
CHOICE_LABELS = ["wrong", "right"]  # of the model that scores one choice
_CHOICE = 16  # the type id of a token of choice number c, counted from 1, is its own plus c times this

# documents: all texts are explained. query: the second is not. choices: it holds the choices. None: texts are cut.
Layout = Literal["documents", "query", "choices"] | None


class _WholeEncoder(Encoder):
    def __init__(self, inner: Encoder, layout: Layout, choices: int) -> None:
        super().__init__(inner.backend, inner.max_length, inner.named)
        self.layout, self.choices = layout, choices

    def encode(self, rows: Sequence[Row]) -> list[Example]:
        if self.layout != "documents" and any(len(row.texts) != 2 for row in rows):
            raise PlantedError("This model reads a document and a query. Give each text as such a pair.")
        if self.layout == "choices":
            return [self._with_choices(row) for row in rows]
        examples = self.encode_whole(rows)
        if self.layout == "query":
            examples = [replace(each, special=each.special | (each.segments == 1)) for each in examples]
        for example in examples:
            if len(example) > self.max_length and example.special.sum() > 0.75 * self.max_length:
                raise self._too_long(example.row, "query leaves little room for its document in")
        return examples

    def _with_choices(self, row: Row) -> Example:
        """The question, and then each choice with the special tokens around it."""
        choices = row.texts[1].split(CHOICE_SEPARATOR)
        if len(choices) != self.choices:
            raise PlantedError(f"Give {self.choices} choices, joined by '{CHOICE_SEPARATOR}', not {row.texts[1]!r}.")
        pairs = self.encode_whole([row._replace(texts=(row.texts[0], choice)) for choice in choices])
        if max(map(len, pairs)) > self.max_length:
            raise self._too_long(row, "question and choice do not fit")
        shared = int(np.flatnonzero(~pairs[0].special & (pairs[0].segments == 0)).max(initial=0)) + 1
        parts, start = [pairs[0].select(np.arange(shared))], 0
        for number, (choice, pair) in enumerate(zip(choices, pairs, strict=True), start=1):
            tail = pair.select(np.arange(shared, len(pair)))
            offsets, types = tail.offsets + start * ~tail.special[:, None], tail.type_ids + _CHOICE * number
            parts.append(replace(tail, offsets=offsets, type_ids=types, special=np.ones(len(tail), dtype=bool)))
            start += len(choice) + len(CHOICE_SEPARATOR)
        fields = ("ids", "type_ids", "segments", "special", "offsets", "planted")
        arrays: dict[str, Any] = {field: np.concatenate([getattr(part, field) for part in parts]) for field in fields}
        return Example(row, **arrays)

    def _too_long(self, row: Row, fault: str) -> PlantedError:
        return PlantedError(f"A {fault} {self.max_length} tokens: {row.texts[-1][:60]!r}. Raise 'max_length'.")


class _Split(NamedTuple):
    batch: Batch  # a row for each view
    owners: Tensor  # (view,): its example
    sources: Tensor  # (view, token): its place in the flattened batch of examples
    shares: Tensor  # (view,): one over its example's number of views


class Views(Classifier):
    """Windows are of equal size, do not overlap, and each hold the query. Their logits are averaged.

    A choice's logit is the margin of the inner model's class `columns[1]` over `columns[0]`. Where there is a
    `selection` of token ids, the inner model gets no other token of the document.
    """

    def __init__(
        self,
        inner: Classifier,
        labels: list[str],
        layout: Layout,
        columns: list[int] | None = None,
        selection: list[int] | None = None,
    ) -> None:
        super().__init__()
        self.inner, self.labels, self.layout, self.selection = inner, labels, layout, selection
        self.columns = columns or list(range(len(inner.labels)))  # the inner model's class for each of ours
        self.architecture, self.problem, self.link = inner.architecture, inner.problem, inner.link
        self.encoder = _WholeEncoder(inner.encoder, layout, len(labels)) if layout else inner.encoder
        self.train(inner.training)

    @property
    def embeddings(self) -> nn.Embedding:
        return self.inner.embeddings

    @property
    def width(self) -> int:
        return self.inner.width

    def logits(self, embeds: Tensor, batch: Batch) -> Tensor:
        split = self._split(batch)
        self.inner.fused_attention = self.fused_attention
        return self._join(self.inner.logits(_gather(embeds, split), split.batch), split, len(embeds))

    def forward(self, batch: Batch) -> Tensor:
        if self.inner.pads:
            return super().forward(batch)
        split = self._split(batch)
        return self._join(self.inner(split.batch), split, len(batch.ids))

    def confirm(self, examples: Sequence[Example]) -> None:
        if not self.layout:
            self.inner.confirm(examples)

    def attentions(self, embeds: Tensor, batch: Batch) -> tuple[Tensor, Sequence[Tensor]]:
        split = self._split(batch)
        logits, layers = self.inner.attentions(_gather(embeds, split), split.batch)
        return self._join(logits, split, len(embeds)), layers

    def fold(self, scores: Tensor, batch: Batch) -> Tensor:
        split = self._split(batch)
        weighted = scores * split.batch.mask * split.shares[:, None]
        total = scores.new_zeros(batch.ids.numel()).index_add(0, split.sources.flatten(), weighted.flatten())
        return total.view_as(batch.ids)

    def frozen_view(self) -> Self:
        twin = type(self)(self.inner.frozen_view(), self.labels, self.layout, self.columns, self.selection)
        twin.fused_attention, twin.token_budget = self.fused_attention, self.token_budget
        twin.threshold = self.threshold
        return twin

    def save(self, folder: Path) -> None:
        self.inner.save(folder)
        settings = {"labels": self.labels, "layout": self.layout, "columns": self.columns}
        (folder / VIEWS).write_text(json.dumps(settings | ({"selection": self.selection} if self.selection else {})))

    def _extend_vocabulary(self, tokens: list[AddedToken]) -> None:
        self.inner._extend_vocabulary(tokens)

    def _split(self, batch: Batch) -> _Split:
        if self.selection:
            selected = torch.isin(batch.ids, torch.tensor(self.selection, device=self.device))
            read = batch.mask & (batch.special | selected)
            nothing = ~read.any(dim=1, keepdim=True)  # such a text keeps one position, as an erased one does
            read[:, :1] |= nothing
            batch = replace(batch, mask=read, ids=batch.ids.masked_fill(nothing, batch.pad))
        if self.layout == "choices":
            views = batch.type_ids // _CHOICE - 1
            counts = torch.full_like(views[:, 0], len(self.labels))
        else:
            free = batch.mask & ~batch.special
            sizes = free.sum(dim=1)
            room = self.encoder.max_length - (batch.mask & batch.special).sum(dim=1)
            counts = ((sizes + room - 1) // room.clamp(min=1)).clamp(min=1)
            views = torch.where(free, (free.cumsum(dim=1) - 1) * counts[:, None] // sizes.clamp(min=1)[:, None], -1)
        owners = torch.repeat_interleave(counts)
        numbers = torch.arange(len(owners), device=owners.device) - (counts.cumsum(dim=0) - counts)[owners]
        keep = batch.mask[owners] & ((views[owners] < 0) | (views[owners] == numbers[:, None]))
        order = torch.argsort((~keep).byte(), dim=1, stable=True)[:, : int(keep.sum(dim=1).max())]
        mask, sources = keep.gather(1, order), order + owners[:, None] * keep.shape[1]
        ids, type_ids, special = (part.flatten()[sources] for part in (batch.ids, batch.type_ids, batch.special))
        inner = Batch(ids.masked_fill(~mask, batch.pad), type_ids % _CHOICE, special | ~mask, mask, batch.pad)
        return _Split(inner, owners, sources, 1 / counts[owners])

    def _join(self, logits: Tensor, split: _Split, examples: int) -> Tensor:
        logits = logits[:, self.columns]
        if self.layout == "choices":
            return (logits[:, 1] - logits[:, 0]).view(examples, -1)
        return logits.new_zeros(examples, logits.shape[1]).index_add(0, split.owners, logits * split.shares[:, None])


def _gather(embeds: Tensor, split: _Split) -> Tensor:
    return embeds.flatten(0, 1).index_select(0, split.sources.flatten()).view(*split.sources.shape, -1)


def matching_columns(known: list[str], wanted: list[str], given: dict[str, str], layout: Layout) -> list[int]:
    """For each wanted label, the number of the model's `known` label that has its name, or the `given` name."""
    wanted = CHOICE_LABELS if layout == "choices" else wanted
    numbers = {name.casefold(): number for number, name in enumerate(known)}
    renamed = {label.casefold(): name for label, name in given.items()}
    names = [renamed.get(label.casefold(), label).casefold() for label in wanted]
    if not set(names) <= set(numbers) or len(set(names)) < len(names):
        raise PlantedError(
            f"The model's labels are {', '.join(known)}, and the data needs {', '.join(wanted)}. Say which is which "
            f"under the model's 'labels', as in {{{wanted[0]}: {known[0]}, ...}}."
        )
    return [numbers[name] for name in names]
