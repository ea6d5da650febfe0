"""Any Hugging Face sequence classifier behind the Classifier interface, on the stock classes.

It runs on the quickest route that gives the logits of the model's plain forward pass. `routes.py` lists them.
"""

import inspect
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from tokenizers import AddedToken
from torch import Tensor, nn

from planted.data.rows import Row
from planted.errors import PlantedError
from planted.models.batch import Batch
from planted.models.batcher import forward_passes, out_of_memory, predict
from planted.models.encoding import Encoder, Example
from planted.models.network import frozen_copy
from planted.models.subjects import routes
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.heads import head_of, token_limit, without_peft_wrapper
from planted.models.subjects.routes import MODEL_FAULTS, Route
from planted.models.subjects.subject import Unsupported
from planted.models.word_adapter import WordAdapter

_PROBE_ROWS = [Row(("A short text to try the model on, and a little more.",)), Row(("Two", "texts"))]
_EXTRA_PADDING = 3  # tokens, while a route is checked
_HIDDEN_STATE_TOLERANCE = 1e-4


class Transformer(Classifier):
    """A sequence classifier of the transformers library, with its fast tokenizer. It runs in fp32."""

    def __init__(self, model: Any, tokenizer: Any, max_length: int | None = None, route: Route | None = None) -> None:
        """Takes over `model` and `tokenizer`, and may change them. `route` comes from an earlier check of them."""
        super().__init__()
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise PlantedError(
                f"{type(tokenizer).__name__} gives no offsets. Use the model's fast tokenizer, or give a function "
                "from texts to probabilities."
            )
        self.original_dtype: torch.dtype = model.dtype
        self.folder: Path | None = None  # that it was loaded from
        self.word_adapter: WordAdapter | None = None
        self.model = model.float()
        self.tokenizer = tokenizer
        self.architecture = model.config.model_type
        self.labels, self.problem, self.link, self.threshold_link = head_of(model.config)

        stock_model = self._stock_model
        if stock_model.use_kernels:  # on a GPU these come from the hub, and need have no backward pass
            stock_model.reset_kernels()
        stock_model.set_attn_implementation("eager")
        parameters = inspect.signature(stock_model.forward).parameters
        self._takes_type_ids = "token_type_ids" in tokenizer.model_input_names and "token_type_ids" in parameters
        self._takes_mask = "attention_mask" in parameters
        self._is_decoder = isinstance(getattr(stock_model, "score", None), nn.Module)
        self.encoder = _encoder_for(tokenizer, token_limit(stock_model, tokenizer, max_length))
        self.eval()

        self._norm_names = [] if self._is_decoder else routes.last_block_norms(stock_model.base_model)
        if self._norm_names:
            self._norm_before_last_block.register_forward_pre_hook(routes.keep_first_token)
        if route:
            self.route = route
        else:
            self._choose_route()

    @property
    def embeddings(self) -> nn.Embedding:
        return self._stock_model.get_input_embeddings()

    @property
    def width(self) -> int:
        return self.model.config.get_text_config().hidden_size

    @property
    def pads(self) -> bool:
        return self.route.name == "padded"

    def forward(self, batch: Batch) -> Tensor:
        """Returns a batch's (example, class) logits."""
        if self.pads:
            return super().forward(batch)
        return self._unpadded_logits(None, batch)

    def logits(self, embeds: Tensor, batch: Batch) -> Tensor:
        """Returns the (example, class) logits for a batch's (example, token, dim) word embeddings."""
        if self.pads:
            logits, _ = self._padded_pass(embeds, batch)
            return logits
        return self._unpadded_logits(embeds, batch)

    def attentions(self, embeds: Tensor, batch: Batch) -> tuple[Tensor, Sequence[Tensor]]:
        """Returns the logits, and each layer's (example, head, from, to) attention weights."""
        run = self._padded_pass if self.pads else self._plain_pass
        logits, output = run(embeds, batch, output_attentions=True)
        weights: Any = getattr(output, "attentions", None)
        read_padding = not self.pads and not batch.mask.all()
        if read_padding or not routes.is_token_to_token(weights, width=embeds.shape[1]):
            raise Unsupported("the model gives no attention from token to token")
        return logits, weights

    def gated_logits(self, embeds: Tensor, batch: Batch, log_gates: Tensor) -> Tensor:
        """Returns the logits of texts of one length, with `log_gates` added to every attention score for each token.

        That goes through the attention mask, which not every architecture simply adds. So the caller must check that
        gates of 1 give the usual logits.
        """
        if not (self.pads and self._takes_mask):
            raise Unsupported("the model takes no attention mask")
        width = log_gates.shape[1]
        mask = log_gates[:, None, None, :].expand(-1, 1, width, width)
        if self._is_decoder:
            is_later = torch.ones(width, width, dtype=torch.bool, device=mask.device).triu(diagonal=1)
            mask = mask.masked_fill(is_later, torch.finfo(mask.dtype).min)
        logits, _ = self._padded_pass(embeds, batch, mask)
        return logits

    def confirm(self, examples: Sequence[Example]) -> np.ndarray | None:
        """Checks the tokens and the route on these examples, and moves to a slower route if this one is wrong.

        Returns the logits of the plain pass, or None if that is the route already.
        """
        for example in examples:
            if not example.truncated and not self._tokenises_alike(example):
                raise PlantedError(
                    f"The tokenizer treats {example.row.texts[0][:60]!r} in a way that its offsets do not show. Give "
                    "a function from texts to probabilities."
                )
        return self._check_route(examples)

    def copy(self) -> Self:
        """Returns a copy that can be trained. PEFT's adapters are merged into it, so it saves as an ordinary model."""
        trainable = super().copy()
        has_adapter = trainable.model is not trainable._stock_model
        if has_adapter:
            if trainable.model.active_peft_config.is_prompt_learning:
                raise PlantedError("A prompt-tuned model cannot be trained here. Use a LoRA or a plain model.")
            trainable.model = trainable.model.merge_and_unload().requires_grad_(True)
        return trainable

    def copy_with_own_tokenizer(self) -> Self:
        """Returns a copy whose vocabulary can grow without changing this model's."""
        own = self.copy()
        own.tokenizer = deepcopy(self.tokenizer)
        own.encoder = _encoder_for(own.tokenizer, self.encoder.max_length)
        return own

    def save(self, folder: Path) -> None:
        """Writes an ordinary Hugging Face checkpoint, whose tokenizer cuts texts where this model does."""
        self.tokenizer.model_max_length = self.encoder.max_length
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    @property
    def _stock_model(self) -> Any:
        return without_peft_wrapper(self.model)

    @property
    def _pad_token_id(self) -> int | None:
        return self.model.config.get_text_config().pad_token_id

    @property
    def _norm_before_last_block(self) -> nn.Module:
        return self._stock_model.base_model.get_submodule(self._norm_names[0])

    @property
    def _norm_after_last_block(self) -> nn.Module:
        return self._stock_model.base_model.get_submodule(self._norm_names[1])

    def extend_vocabulary(self, tokens: list[AddedToken]) -> None:
        """Adds the tokens to the tokenizer, and enlarges the embeddings unless they have spare rows."""
        self.tokenizer.add_tokens(tokens)
        if len(self.tokenizer) > self.embeddings.num_embeddings:
            self.model.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)

    def _tokenises_alike(self, example: Example) -> bool:
        """Says whether calling the tokenizer as a user would gives the example's ids, which its backend gave."""
        one_row_batches = [[text] for text in example.row.texts]
        expected = self.tokenizer(*one_row_batches, verbose=False)
        if list(expected["input_ids"][0]) != example.ids.tolist():
            return False
        return not self._takes_type_ids or list(expected["token_type_ids"][0]) == example.type_ids.tolist()

    # Running the model

    def _prepare_pass(self, batch: Batch, fused_attention: bool, first_token_only: bool) -> dict[str, Any]:
        """Sets the model's switches for one pass, and returns its arguments other than the ids or the embeddings."""
        uses_sdpa = fused_attention and self._stock_model._supports_sdpa
        self.model.config._attn_implementation = "sdpa" if uses_sdpa else "eager"
        if self._norm_names:
            routes.set_first_token_only(self._norm_before_last_block, first_token_only)
        if self.word_adapter:
            self.word_adapter.prepare(batch.ids)
        arguments: dict[str, Any] = {"return_dict": True}
        if self._takes_mask:
            arguments["attention_mask"] = batch.mask.long()
        if self._takes_type_ids:
            arguments["token_type_ids"] = batch.type_ids
        return arguments

    def _padded_pass(
        self, embeds: Tensor, batch: Batch, added_mask: Tensor | None = None, /, **options: bool
    ) -> tuple[Tensor, Any]:
        """Runs a padded batch from its word embeddings. Returns the logits, and the model's whole output.

        An `added_mask`, of shape (example, 1, from, to), is added to the attention scores in place of the batch's.
        """
        # Fused attention keeps no attention weights, and its backward pass in bf16 is slow on a CPU.
        has_slow_backward = self.precision == "bf16" and embeds.is_cpu and embeds.requires_grad
        needs_weights = options.get("output_attentions") or added_mask is not None
        fused_attention = self.fused_attention and not needs_weights and not has_slow_backward
        arguments = self._prepare_pass(batch, fused_attention, self.route.first_token_only)
        if added_mask is not None:
            arguments["attention_mask"] = added_mask
        if not self._is_decoder:
            output = self._stock_model(inputs_embeds=embeds, **arguments, **options)
            return output.logits, output

        # A decoder's head reads the last token that is not its pad token, which it cannot find among embeddings.
        output = self._stock_model.base_model(inputs_embeds=embeds, use_cache=False, **arguments, **options)
        last_positions = routes.last_real_positions(batch, self._pad_token_id)
        rows = torch.arange(len(last_positions), device=last_positions.device)
        last_states = output.last_hidden_state[rows, last_positions]
        return self._stock_model.score(last_states), output

    def _unpadded_logits(self, embeds: Tensor | None, batch: Batch) -> Tensor:
        """Returns a batch's logits from plain passes over groups of rows of one length, which need no padding."""
        lengths = batch.mask.sum(dim=1).cpu().numpy()
        # A decoder without a pad token takes no batches, and BART wants the same number of end tokens in each row.
        lacks_pad_token = self._is_decoder and self._pad_token_id is None
        if lacks_pad_token or self.model.config.is_encoder_decoder:
            groups = [np.array([row]) for row in range(len(lengths))]
        else:
            groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]

        logits = []
        for rows in groups:
            length = int(lengths[rows[0]])
            group_embeds = None if embeds is None else embeds[rows, :length]
            group_logits, _ = self._plain_pass(group_embeds, batch.rows(rows, length))
            logits.append(group_logits)
        original_order = np.argsort(np.concatenate(groups))
        return torch.cat(logits)[original_order]

    def _plain_pass(self, embeds: Tensor | None, batch: Batch, **options: bool) -> tuple[Tensor, Any]:
        """Runs the model from the batch's ids, as a user would. Returns the logits, and the model's whole output.

        `embeds` take the place of the word embeddings that it looks up. The model still sees the ids, from which some
        take their positions or the place that the head reads.
        """
        if embeds is not None and self.route.name == "ids":
            raise Unsupported("the model cannot be run from word embeddings")
        arguments = self._prepare_pass(batch, fused_attention=False, first_token_only=False)
        model = self.model
        if self.route.volatile and not self.training:
            model = frozen_copy(model)
        if embeds is None:
            output = model(input_ids=batch.ids, **arguments, **options)
        else:
            with routes.swapped_embeddings(model, embeds, batch):
                output = model(input_ids=batch.ids, **arguments, **options)
        return output.logits, output

    # Choosing the route

    def _choose_route(self) -> None:
        """Sets `route` to the quickest one that is right on two sample texts."""
        examples = self.encoder.encode(_PROBE_ROWS)
        if self._changes_itself(examples):
            self.route = Route("unpadded", volatile=True)
        elif self._takes_mask:
            self.route = Route("padded", first_token_only=self._head_reads_only_first_token(examples))
        else:
            self.route = Route("unpadded")
        self._check_route(examples)

    def _changes_itself(self, examples: Sequence[Example]) -> bool:
        """Runs a copy of the model, and says whether that replaced any of its modules. Refuses a model that fails."""
        original = self.model
        self.model = frozen_copy(original)
        self.route = Route("ids")
        try:
            types_before = routes.module_types(self.model)
            predict(self, examples)
            return routes.module_types(self.model) != types_before
        except MODEL_FAULTS as error:
            raise PlantedError(
                f"This {self.architecture} model cannot be run on its tokenizer's output ({error}). Give the model's "
                "own tokenizer, or a function from texts to probabilities."
            ) from error
        finally:
            self.model = original

    @torch.no_grad()
    def _head_reads_only_first_token(self, examples: Sequence[Example]) -> bool:
        """Says whether the outputs stay the same when the last feed-forward block skips all but the first token.

        A nearly constant head would hide a difference in the logits, so that token's hidden state is compared too.
        """
        if not self._norm_names:
            return False
        states: list[Tensor] = []

        def record_state(norm: nn.Module, inputs: Any, output: Tensor) -> None:
            states.append(output[:, 0])

        try:
            with self._norm_after_last_block.register_forward_hook(record_state):
                self.route = Route("padded")
                full_logits = self(self.collate(examples))
                self.route = Route("padded", first_token_only=True)
                skipping_logits = self(self.collate(examples))
            if len(states) != 2:  # the norm is unused, or shared by several layers
                return False
            same_state = torch.allclose(states[0], states[1], atol=_HIDDEN_STATE_TOLERANCE)
            return same_state and routes.same_logits(full_logits.numpy(force=True), skipping_logits.numpy(force=True))
        except MODEL_FAULTS:
            return False

    def _check_route(self, examples: Sequence[Example]) -> np.ndarray | None:
        """Keeps the route if it gives the plain pass's logits on these examples, and else moves to the next that does.

        Returns the logits of the plain pass, or None if that is the route already.
        """
        if self.route.name == "ids":
            return None
        candidates = [self.route]
        if self.route.name == "padded":
            candidates.append(Route("unpadded", volatile=self.route.volatile))
        plain_route = Route("ids", volatile=self.route.volatile)

        self.route = plain_route
        plain_logits = predict(self, examples)
        for candidate in candidates:
            self.route = candidate
            if self._reproduces(plain_logits, examples):
                return plain_logits
        self.route = plain_route
        return plain_logits

    def _reproduces(self, plain_logits: np.ndarray, examples: Sequence[Example]) -> bool:
        """Says whether the current route gives these logits from word embeddings.

        Each batch is padded further than it need be, as later batches will be.
        """
        lengths = [len(example) for example in examples]

        def make_batch(indices: np.ndarray) -> Batch:
            longest = max(lengths[index] for index in indices)
            width = min(longest + _EXTRA_PADDING, self.encoder.max_length)
            return self.collate([examples[index] for index in indices], width)

        def from_embeddings(batch: Batch) -> Tensor:
            return self.logits(self.embeddings(batch.ids), batch)

        try:
            return routes.same_logits(plain_logits, forward_passes(self, lengths, make_batch, from_embeddings))
        except MODEL_FAULTS as error:
            if out_of_memory(error):
                raise
            return False


def _encoder_for(tokenizer: Any, max_length: int) -> Encoder:
    """Returns an encoder on a fast tokenizer's backend, which cuts texts and reads special tokens as that does."""
    named_ids = {"unk": tokenizer.unk_token_id, "mask": tokenizer.mask_token_id, "pad": tokenizer.pad_token_id}
    encoder = Encoder(tokenizer.backend_tokenizer, max_length, named_ids, keep_end=tokenizer.truncation_side == "left")
    encoder.backend.encode_special_tokens = tokenizer.split_special_tokens
    return encoder
