"""A text classifier with tokens and gradients, as every explanation method sees it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Self

import numpy as np
import torch
from tokenizers import AddedToken
from torch import Tensor, nn

from planted.data.rows import Row, Texts
from planted.errors import PlantedError
from planted.models.batch import Batch, erase
from planted.models.batcher import forward_passes, predict
from planted.models.encoding import Encoder, Example
from planted.models.network import TokenNetwork, unshare_weights
from planted.models.precision import use_plain_backend
from planted.models.subjects.decisions import Predictions
from planted.models.subjects.subject import Subject, Unsupported

_TEXTS_PER_BLOCK = 4000  # that are held as tokens at once


class Classifier(TokenNetwork, Subject):
    """A neural subject that can be run from its word embeddings, and so has gradients by them."""

    encoder: Encoder

    @property
    @abstractmethod
    def embeddings(self) -> nn.Embedding:
        """Gives the word embeddings, without positions or segments."""

    @abstractmethod
    def logits(self, embeds: Tensor, batch: Batch) -> Tensor:
        """Returns the (example, class) fp32 logits for a batch's (example, token, dim) word embeddings."""

    @abstractmethod
    def extend_vocabulary(self, tokens: list[AddedToken]) -> None:
        """Adds the tokens to the tokenizer, and makes room for them in the embeddings."""

    def gated_logits(self, embeds: Tensor, batch: Batch, log_gates: Tensor) -> Tensor:
        """Returns the logits of texts of one length, with `log_gates` added to each token's attention scores."""
        raise Unsupported("the model has no attention to gate")

    def attentions(self, embeds: Tensor, batch: Batch) -> tuple[Tensor, Sequence[Tensor]]:
        """Returns the logits, and each layer's (example, head, from, to) attention weights."""
        raise Unsupported("the model has no self-attention")

    def fold(self, scores: Tensor, batch: Batch) -> Tensor:
        """Maps scores on the rows and positions of `attentions` to (example, token) scores.

        The two differ only for a model that splits an example into several rows.
        """
        return scores

    def forward(self, batch: Batch) -> Tensor:
        """Returns a batch's (example, class) logits."""
        return self.logits(self.embeddings(batch.ids), batch)

    @property
    def sparse_table(self) -> nn.Embedding:
        return self.embeddings

    def training_examples(self, rows: Sequence[Row]) -> list[Example]:
        """Tokenises the rows, and sorts them by length so that batches need little padding."""
        return sorted(self.encoder.encode(rows), key=len)

    @property
    def width(self) -> int:
        return self.embeddings.embedding_dim

    @property
    def blank(self) -> str:
        """Names the token that stands for a masked one: the first of `mask`, `unk` and `pad` that the model has."""
        for name in ("mask", "unk"):
            if self.encoder.named[name] is not None:
                return name
        return "pad"

    def collate(self, examples: Sequence[Example], width: int = 0) -> Batch:
        """Pads the examples into a batch on the model's device, at least `width` tokens wide."""
        lengths = np.array([len(example) for example in examples])
        width = max(lengths.max(), width)
        mask = np.arange(width) < lengths[:, None]

        def padded(arrays: list[np.ndarray], padding: int) -> Tensor:
            table = np.full(mask.shape, padding, dtype=arrays[0].dtype)
            table[mask] = np.concatenate(arrays)
            return self.sent(table)

        pad_id = self._padding_id()
        return Batch(
            ids=padded([example.ids for example in examples], pad_id),
            type_ids=padded([example.type_ids for example in examples], 0),
            special=padded([example.special for example in examples], True),
            mask=self.sent(mask),
            pad=pad_id,
        )

    def _padding_id(self) -> int:
        """Returns the id that fills up a batch: that of `pad`, or else that of `unk`, or else 0."""
        for name in ("pad", "unk"):
            token_id = self.encoder.named[name]
            if token_id is not None:
                return token_id
        return 0

    def sent(self, values: np.ndarray) -> Tensor:
        """Returns an array as a tensor on the model's device, without waiting for a GPU's earlier work."""
        return torch.from_numpy(values).to(self.device, non_blocking=self.device.type == "cuda")

    def batch_of(self, examples: Sequence[Example], owners: np.ndarray) -> Batch:
        """Returns a batch with a row for each entry of `owners`, which are indices into `examples` and may repeat."""
        distinct_indices, rows = np.unique(owners, return_inverse=True)
        distinct_batch = self.collate([examples[index] for index in distinct_indices])
        return distinct_batch.rows(rows)

    def copy(self) -> Self:
        """Returns a copy with weights of its own, which can be trained."""
        trainable = self.frozen_view()
        unshare_weights(trainable)
        use_plain_backend(trainable)
        return trainable.requires_grad_(True)

    def encode(self, rows: Sequence[Row]) -> list[Example]:
        return self.encoder.encode(rows)

    def tokens(self, example: Example) -> list[str]:
        return self.encoder.tokens(example)

    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        return predict(self, examples)

    def read(self, texts: Sequence[Texts]) -> np.ndarray:
        """Returns the logits of plain texts, which are tokenised a block at a time to save memory."""
        logits = []
        for start in range(0, len(texts), _TEXTS_PER_BLOCK):
            rows = [Row(text) for text in texts[start : start + _TEXTS_PER_BLOCK]]
            logits.append(predict(self, self.encode(rows)))
        return np.concatenate(logits)

    def predict_edits(self, example: Example, texts: Sequence[Texts]) -> Predictions:
        """Returns the predictions. An empty text gets no answer from a model that adds no special token to it."""
        edits = self.encode([Row(text) for text in texts])
        has_tokens = np.array([len(edit) > 0 for edit in edits])
        logits = np.full((len(edits), len(self.labels)), np.nan, dtype=np.float32)
        logits[has_tokens] = predict(self, list(compress(edits, has_tokens)))
        return self.with_decisions(texts, logits)

    def masked(self, examples: Sequence[Example], masks: Sequence[np.ndarray], filler: str) -> np.ndarray:
        """Returns the logits under all of each example's (mask, ordinary token) keep-masks, example after example.

        A token that is not kept is deleted if `filler` is `erase`, and otherwise replaced by the token of that name.
        """
        filler_id = None if filler == "erase" else self.token_id(filler)
        # There is one pass for each mask, and they are numbered through all the examples.
        mask_counts = [len(example_masks) for example_masks in masks]
        first_pass_of_example = np.cumsum([0, *mask_counts])
        example_of_pass = np.repeat(np.arange(len(masks)), mask_counts)
        lengths = np.array([len(example) for example in examples])[example_of_pass]
        if filler_id is None:
            erased_counts = [(~example_masks).sum(axis=1) for example_masks in masks]
            lengths = lengths - np.concatenate(erased_counts)

        def make_batch(passes: np.ndarray) -> Batch:
            example_of_row = example_of_pass[passes]
            batch = self.batch_of(examples, example_of_row)
            keep = np.ones(batch.ids.shape, dtype=bool)
            for index in np.unique(example_of_row):
                rows = np.flatnonzero(example_of_row == index)
                ordinary_positions = np.flatnonzero(~examples[index].special)
                mask_indices = passes[rows] - first_pass_of_example[index]
                keep[np.ix_(rows, ordinary_positions)] = masks[index][mask_indices]
            keep_on_device = self.sent(keep)
            if filler_id is None:
                return erase(batch, keep_on_device)
            return replace(batch, ids=batch.ids.masked_fill(~keep_on_device, filler_id))

        return forward_passes(self, lengths, make_batch)

    def token_id(self, name: str) -> int:
        """Returns the id of the `unk`, `mask`, `pad` or `blank` token. Raises Unsupported if there is none."""
        token_id = self.encoder.named[self.blank if name == "blank" else name]
        if token_id is None:
            raise Unsupported(f"the model has no {name.upper()} token")
        return token_id

    def add_tokens(self, tokens: Sequence[str]) -> None:
        """Adds new tokens to the vocabulary, with embeddings drawn with the mean and spread of the existing ones."""
        tokenizer = self.encoder.backend
        for token in tokens:
            if tokenizer.token_to_id(token) is not None:
                raise PlantedError(
                    f"'{token}' is already in the model's vocabulary. Give the shortcut other 'tokens', or set "
                    "'vocabulary: existing' to plant ordinary words."
                )
        if not tokens:
            return
        std, mean = torch.std_mean(self.embeddings.weight.detach(), dim=0)
        takes_space = self.encoder.space_is_token  # which would give the new token away
        added = [AddedToken(token, single_word=True, lstrip=takes_space, normalized=False) for token in tokens]
        self.extend_vocabulary(added)
        with torch.no_grad():
            for token in tokens:
                self.embeddings.weight[tokenizer.token_to_id(token)] = mean + std * torch.randn_like(mean)
