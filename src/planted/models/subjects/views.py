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
from planted.models.batch import Batch, kept_first
from planted.models.encoding import Encoder, Example
from planted.models.subjects.classifier import Classifier

VIEWS = "views.json"
CHOICE_LABELS = ["wrong", "right"]  # of the model that scores one choice
_CHOICE_STRIDE = 16  # the type id of a token of choice number c, counted from 1, is its own plus c times this
_MAX_QUERY_SHARE = 0.75  # of a window's tokens
_EVERY_VIEW = -1  # in place of a view's index, for a token that is in all views of its example

# documents: all texts are explained. query: the second is not. choices: it holds the choices. None: texts are cut.
Layout = Literal["documents", "query", "choices"] | None


class _WholeEncoder(Encoder):
    """An encoder that cuts no text, and marks the tokens of a query or of choices as special."""

    def __init__(self, inner: Encoder, layout: Layout, choices: int) -> None:
        super().__init__(inner.backend, inner.max_length, inner.named)
        self.layout = layout
        self.choices = choices

    def encode(self, rows: Sequence[Row]) -> list[Example]:
        """Tokenises each row as one sequence, which may be longer than `max_length`."""
        if self.layout != "documents" and any(len(row.texts) != 2 for row in rows):
            raise PlantedError("This model reads a document and a query. Give each text as such a pair.")
        if self.layout == "choices":
            return [self._with_choices(row) for row in rows]
        examples = []
        for example in self.encode_whole(rows):
            if self.layout == "query":
                example = replace(example, special=example.special | (example.segments == 1))
            needs_windows = len(example) > self.max_length
            if needs_windows and example.special.sum() > _MAX_QUERY_SHARE * self.max_length:
                raise self._too_long(example.row, "A query leaves little room for its document in")
            examples.append(example)
        return examples

    def _with_choices(self, row: Row) -> Example:
        """Returns one sequence: the question, and then each choice with the special tokens around it.

        The choices' tokens count as special, and their type ids say which choice they belong to.
        """
        question, joined_choices = row.texts
        choices = joined_choices.split(CHOICE_SEPARATOR)
        if len(choices) != self.choices:
            raise PlantedError(f"Give {self.choices} choices, joined by '{CHOICE_SEPARATOR}', not {joined_choices!r}.")
        pairs = self.encode_whole([row._replace(texts=(question, choice)) for choice in choices])
        if any(len(pair) > self.max_length for pair in pairs):
            raise self._too_long(row, "A question and choice do not fit")

        question_positions = np.flatnonzero(~pairs[0].special & (pairs[0].segments == 0))
        question_end = int(question_positions.max(initial=0)) + 1
        parts = [pairs[0].select(np.arange(question_end))]
        choice_start = 0  # in characters of the joined choices
        for number, (choice, pair) in enumerate(zip(choices, pairs, strict=True), start=1):
            tail = pair.select(np.arange(question_end, len(pair)))
            offsets = tail.offsets.copy()
            offsets[~tail.special] += choice_start
            type_ids = tail.type_ids + _CHOICE_STRIDE * number
            parts.append(replace(tail, offsets=offsets, type_ids=type_ids, special=np.ones(len(tail), dtype=bool)))
            choice_start += len(choice) + len(CHOICE_SEPARATOR)
        return _concatenate(row, parts)

    def _too_long(self, row: Row, fault: str) -> PlantedError:
        return PlantedError(f"{fault} {self.max_length} tokens: {row.texts[-1][:60]!r}. Raise 'max_length'.")


def _concatenate(row: Row, parts: list[Example]) -> Example:
    """Returns an example for `row` that holds the tokens of all the parts in turn."""
    arrays: dict[str, Any] = {}
    for name in ("ids", "type_ids", "segments", "special", "offsets", "planted"):
        arrays[name] = np.concatenate([getattr(part, name) for part in parts])
    return Example(row, **arrays)


class _ViewBatch(NamedTuple):
    """A batch of examples, split into their views."""

    batch: Batch  # a row for each view
    examples: Tensor  # (view,): the index of its example
    sources: Tensor  # (view, token): the token's index in the flattened batch of examples
    weights: Tensor  # (view,): one over its example's number of views

    def gather(self, embeds: Tensor) -> Tensor:
        """Turns the (example, token, dim) embeddings into the views' (view, token, dim) ones."""
        selected = embeds.flatten(0, 1).index_select(0, self.sources.flatten())
        return selected.view(*self.sources.shape, -1)


class Views(Classifier):
    """A classifier that splits each example into views, runs an inner classifier on each, and joins the logits.

    Windows are of equal size, do not overlap, and each hold the query. Their logits are averaged. A choice's logit is
    the margin of the inner model's class `columns[1]` over `columns[0]`. Where there is a `selection` of token ids, the
    inner model gets no other token of the document.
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
        self.inner = inner
        self.labels = labels
        self.layout = layout
        self.selection = selection
        self.columns = columns or list(range(len(inner.labels)))  # the inner model's class for each of ours
        self.architecture = inner.architecture
        self.problem = inner.problem
        self.link = inner.link
        self.encoder = _WholeEncoder(inner.encoder, layout, len(labels)) if layout else inner.encoder
        self.train(inner.training)

    @property
    def embeddings(self) -> nn.Embedding:
        return self.inner.embeddings

    @property
    def width(self) -> int:
        return self.inner.width

    def logits(self, embeds: Tensor, batch: Batch) -> Tensor:
        """Returns the (example, class) logits for a batch's (example, token, dim) word embeddings."""
        views = self._split(batch)
        self.inner.fused_attention = self.fused_attention
        view_logits = self.inner.logits(views.gather(embeds), views.batch)
        return self._join(view_logits, views, len(embeds))

    def forward(self, batch: Batch) -> Tensor:
        """Returns a batch's (example, class) logits. An inner model that takes no padding is run from the ids."""
        if self.inner.pads:
            return super().forward(batch)
        views = self._split(batch)
        return self._join(self.inner(views.batch), views, len(batch.ids))

    def confirm(self, examples: Sequence[Example]) -> None:
        """Lets the inner model check itself, if it reads the examples as they are."""
        if not self.layout:
            self.inner.confirm(examples)

    def attentions(self, embeds: Tensor, batch: Batch) -> tuple[Tensor, Sequence[Tensor]]:
        """Returns the examples' logits, and each layer's (view, head, from, to) attention weights."""
        views = self._split(batch)
        view_logits, layers = self.inner.attentions(views.gather(embeds), views.batch)
        return self._join(view_logits, views, len(embeds)), layers

    def gated_logits(self, embeds: Tensor, batch: Batch, log_gates: Tensor) -> Tensor:
        """Returns the examples' logits, with each token's gate in every view that holds it."""
        views = self._split(batch)
        view_gates = views.gather(log_gates[..., None])[..., 0]
        shut_padding = view_gates.masked_fill(~views.batch.mask, torch.finfo(view_gates.dtype).min)
        view_logits = self.inner.gated_logits(views.gather(embeds), views.batch, shut_padding)
        return self._join(view_logits, views, len(embeds))

    def fold(self, scores: Tensor, batch: Batch) -> Tensor:
        """Turns (view, token) scores into (example, token) ones, by averaging over each example's views."""
        views = self._split(batch)
        weighted = scores * views.batch.mask * views.weights[:, None]
        totals = scores.new_zeros(batch.ids.numel()).index_add(0, views.sources.flatten(), weighted.flatten())
        return totals.view_as(batch.ids)

    def frozen_view(self) -> Self:
        """Returns a copy without gradients that shares the tokenizer and the weights' memory."""
        frozen = type(self)(self.inner.frozen_view(), self.labels, self.layout, self.columns, self.selection)
        frozen.fused_attention = self.fused_attention
        frozen.token_budget = self.token_budget
        frozen.threshold = self.threshold
        return frozen

    def save(self, folder: Path) -> None:
        """Writes the inner model, and beside it the settings of the views."""
        self.inner.save(folder)
        settings: dict[str, Any] = {"labels": self.labels, "layout": self.layout, "columns": self.columns}
        if self.selection:
            settings["selection"] = self.selection
        (folder / VIEWS).write_text(json.dumps(settings))

    def extend_vocabulary(self, tokens: list[AddedToken]) -> None:
        self.inner.extend_vocabulary(tokens)

    def _split(self, batch: Batch) -> _ViewBatch:
        """Splits a batch of whole examples into a batch with a row for each of their views."""
        if self.selection:
            batch = _only_selected(batch, self.selection)
        if self.layout == "choices":
            view_of_token = batch.type_ids // _CHOICE_STRIDE - 1  # the question's tokens get _EVERY_VIEW
            view_counts = torch.full_like(view_of_token[:, 0], len(self.labels))
        else:
            view_of_token, view_counts = _assign_windows(batch, self.encoder.max_length)
        return _view_batch(batch, view_of_token, view_counts)

    def _join(self, view_logits: Tensor, views: _ViewBatch, example_count: int) -> Tensor:
        """Turns the inner model's (view, class) logits into (example, label) ones."""
        view_logits = view_logits[:, self.columns]
        if self.layout == "choices":
            margins = view_logits[:, 1] - view_logits[:, 0]
            return margins.view(example_count, -1)
        zeros = view_logits.new_zeros(example_count, view_logits.shape[1])
        return zeros.index_add(0, views.examples, view_logits * views.weights[:, None])


def _only_selected(batch: Batch, selection: list[int]) -> Batch:
    """Masks every ordinary token whose id is not in the selection.

    A text of which nothing is left keeps one position that holds the padding id, as an erased text does.
    """
    is_selected = torch.isin(batch.ids, torch.tensor(selection, device=batch.ids.device))
    mask = batch.mask & (batch.special | is_selected)
    is_empty = ~mask.any(dim=1, keepdim=True)
    mask[:, :1] |= is_empty
    return replace(batch, mask=mask, ids=batch.ids.masked_fill(is_empty, batch.pad))


def _assign_windows(batch: Batch, max_length: int) -> tuple[Tensor, Tensor]:
    """Spreads each example's ordinary tokens evenly over the fewest windows that hold them.

    Returns the (example, token) index of each token's window, and each example's number of windows. Special tokens are
    in every window.
    """
    is_ordinary = batch.mask & ~batch.special
    token_counts = is_ordinary.sum(dim=1)
    room = max_length - (batch.mask & batch.special).sum(dim=1)
    rounded_up = (token_counts + room - 1) // room.clamp(min=1)
    window_counts = rounded_up.clamp(min=1)
    ranks = is_ordinary.cumsum(dim=1) - 1
    windows = ranks * window_counts[:, None] // token_counts.clamp(min=1)[:, None]
    return torch.where(is_ordinary, windows, _EVERY_VIEW), window_counts


def _view_batch(batch: Batch, view_of_token: Tensor, view_counts: Tensor) -> _ViewBatch:
    """Builds a row for each view, from the (example, token) index of each token's view and each example's count."""
    example_of_view = torch.repeat_interleave(view_counts)
    first_row_of_example = view_counts.cumsum(dim=0) - view_counts
    rows = torch.arange(len(example_of_view), device=example_of_view.device)
    index_in_example = rows - first_row_of_example[example_of_view]

    # Each view starts as a copy of its example's row, and then keeps only its own tokens and the shared ones.
    assigned = view_of_token[example_of_view]
    in_view = (assigned == _EVERY_VIEW) | (assigned == index_in_example[:, None])
    keep = batch.mask[example_of_view] & in_view
    width = int(keep.sum(dim=1).max())
    positions = kept_first(keep)[:, :width]
    mask = keep.gather(1, positions)
    sources = positions + example_of_view[:, None] * keep.shape[1]
    views = Batch(
        ids=batch.ids.flatten()[sources].masked_fill(~mask, batch.pad),
        type_ids=batch.type_ids.flatten()[sources] % _CHOICE_STRIDE,
        special=batch.special.flatten()[sources] | ~mask,
        mask=mask,
        pad=batch.pad,
    )
    return _ViewBatch(views, example_of_view, sources, weights=1 / view_counts[example_of_view])


def matching_columns(known: list[str], wanted: list[str], given: dict[str, str], layout: Layout) -> list[int]:
    """Returns, for each of the data's `wanted` labels, the index of the model's `known` label of the same name.

    Case is ignored. `given` holds the model's name for those of the data's labels that it calls otherwise.
    """
    if layout == "choices":
        wanted = CHOICE_LABELS
    index_of_name = {name.casefold(): index for index, name in enumerate(known)}
    renamed = {label.casefold(): name for label, name in given.items()}
    names = [renamed.get(label.casefold(), label).casefold() for label in wanted]
    all_known = set(names) <= set(index_of_name)
    all_different = len(set(names)) == len(names)
    if not (all_known and all_different):
        raise PlantedError(
            f"The model's labels are {', '.join(known)}, and the data needs {', '.join(wanted)}. Say which is which "
            f"under the model's 'labels', as in {{{wanted[0]}: {known[0]}, ...}}."
        )
    return [index_of_name[name] for name in names]
