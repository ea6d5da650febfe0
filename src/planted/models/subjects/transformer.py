"""Any Hugging Face sequence classifier behind the Classifier interface, on the stock classes.

It runs on the quickest of three routes that gives the logits of the model's plain forward pass:

- `padded`: from word embeddings, in padded batches.
- `unpadded`: the plain pass itself, on texts of one length, with its word embeddings swapped on the way.
- `ids`: the plain pass alone. It has no gradients by the embeddings.
"""

import inspect
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from tokenizers import AddedToken
from torch import Tensor, nn

from planted.data.rows import Row
from planted.errors import PlantedError
from planted.models.batcher import forward_passes, out_of_memory, predict
from planted.models.encoding import Encoder, Example
from planted.models.network import frozen_copy
from planted.models.subjects.classifier import Batch, Classifier
from planted.models.subjects.heads import head_of, token_limit
from planted.models.subjects.subject import Unsupported

_PROBE = [Row(("A short text to try the model on, and a little more.",)), Row(("Two", "texts"))]
_FAULTS = (TypeError, ValueError, RuntimeError, IndexError, AttributeError, AssertionError)


class Route(NamedTuple):
    name: Literal["padded", "unpadded", "ids"]
    cuts: bool = False  # the last feed-forward block skips all but the first token, which is all that the head reads
    volatile: bool = False  # the model changes itself as it runs, as BigBird does, so each pass gets a copy


class Transformer(Classifier):
    def __init__(self, model: Any, tokenizer: Any, max_length: int | None = None, route: Route | None = None) -> None:
        """Takes over `model` and `tokenizer`. `route` is from an earlier check of them."""
        super().__init__()
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise PlantedError(
                f"{type(tokenizer).__name__} gives no offsets. Use the model's fast tokenizer, or give a function "
                "from texts to probabilities."
            )
        self.original_dtype: torch.dtype = model.dtype
        self.folder: Path | None = None  # that it was loaded from
        self.model, self.tokenizer, config = model.float(), tokenizer, model.config
        if self._body.use_kernels:  # on a GPU these come from the hub, and need have no backward pass
            self._body.reset_kernels()
        self._body.set_attn_implementation("eager")
        self.architecture = config.model_type
        self.labels, self.problem, self.link, self.threshold_link = head_of(config)
        accepted = inspect.signature(self._body.forward).parameters
        self._typed = "token_type_ids" in tokenizer.model_input_names and "token_type_ids" in accepted
        self._masks = "attention_mask" in accepted
        self._decoder = isinstance(getattr(self._body, "score", None), nn.Module)
        named = {name: getattr(tokenizer, f"{name}_token_id") for name in ("unk", "mask", "pad")}
        limit = token_limit(self._body, tokenizer, max_length)
        self.encoder = Encoder(tokenizer.backend_tokenizer, limit, named, tokenizer.truncation_side == "left")
        self.encoder.backend.encode_special_tokens = tokenizer.split_special_tokens
        self.eval()
        for norm in self._norms()[:1]:
            norm.register_forward_pre_hook(_first_position)
        self.route = route or self._first_route()

    @property
    def embeddings(self) -> nn.Embedding:
        return self._body.get_input_embeddings()

    @property
    def width(self) -> int:
        return self.model.config.get_text_config().hidden_size

    @property
    def pads(self) -> bool:
        return self.route.name == "padded"

    def forward(self, batch: Batch) -> Tensor:
        return super().forward(batch) if self.pads else self._unpadded(None, batch)

    def logits(self, embeds: Tensor, batch: Batch) -> Tensor:
        return self._padded(embeds, batch)[0] if self.pads else self._unpadded(embeds, batch)

    def attentions(self, embeds: Tensor, batch: Batch) -> tuple[Tensor, Sequence[Tensor]]:
        logits, output = (self._padded if self.pads else self._plain)(embeds, batch, output_attentions=True)
        weights = getattr(output, "attentions", None)
        square = weights and all(layer is not None and layer.shape[2:] == 2 * embeds.shape[1:2] for layer in weights)
        if not (weights and square and (self.pads or batch.mask.all())):
            raise Unsupported("the model gives no attention from token to token")
        return logits, weights

    def confirm(self, examples: Sequence[Example]) -> np.ndarray | None:
        """Moves to a slower route if this one is wrong on any of them."""
        for example in (each for each in examples if not each.truncated):
            theirs = self.tokenizer(*([text] for text in example.row.texts), verbose=False)
            ours = {"input_ids": example.ids} | ({"token_type_ids": example.type_ids} if self._typed else {})
            if any(list(theirs[key][0]) != values.tolist() for key, values in ours.items()):
                raise PlantedError(
                    f"The tokenizer treats {example.row.texts[0][:60]!r} in a way that its offsets do not show. Give "
                    "a function from texts to probabilities."
                )
        return self._settle(examples)

    def copy(self) -> Self:
        """PEFT's adapters are merged into it, so that it saves as an ordinary model."""
        twin = super().copy()
        if twin.model is not twin._body:
            if twin.model.active_peft_config.is_prompt_learning:
                raise PlantedError("A prompt-tuned model cannot be trained here. Use a LoRA or a plain model.")
            twin.model = twin.model.merge_and_unload().requires_grad_(True)
        return twin

    def save(self, folder: Path) -> None:
        self.tokenizer.model_max_length = self.encoder.max_length
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    @property
    def _body(self) -> Any:
        """Inside PEFT's wrapper lies the stock class, with the adapters in place."""
        return self.model.get_base_model() if hasattr(type(self.model), "get_base_model") else self.model

    @property
    def _pad_token_id(self) -> int | None:
        return self.model.config.get_text_config().pad_token_id

    def _extend_vocabulary(self, tokens: list[AddedToken]) -> None:
        self.tokenizer.add_tokens(tokens)
        if len(self.tokenizer) > self.embeddings.num_embeddings:
            self.model.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)

    def _inputs(self, batch: Batch, fused: bool, cuts: bool) -> dict[str, Any]:
        self.model.config._attn_implementation = "sdpa" if fused and self._body._supports_sdpa else "eager"
        for norm in self._norms()[:1]:
            vars(norm)["cuts"] = cuts
        mask = {"attention_mask": batch.mask.long()} if self._masks else {}
        return mask | ({"token_type_ids": batch.type_ids} if self._typed else {}) | {"return_dict": True}

    def _padded(self, embeds: Tensor, batch: Batch, **options: bool) -> tuple[Tensor, Any]:
        fused = self.fused_attention and not options  # it keeps no attention weights
        fused &= not (self.precision == "bf16" and embeds.is_cpu and embeds.requires_grad)  # its backward pass is slow
        inputs = self._inputs(batch, fused, self.route.cuts) | options | {"inputs_embeds": embeds}
        if not self._decoder:
            output = self._body(**inputs)
            return output.logits, output
        # A decoder's head reads the last token that is not its pad token, which it cannot find among embeddings.
        output, pad = self._body.base_model(**inputs, use_cache=False), self._pad_token_id
        real = batch.mask if pad is None else batch.mask & (batch.ids != pad)
        last = (real * torch.arange(real.shape[1], device=real.device)).argmax(dim=1)
        return self._body.score(output.last_hidden_state[torch.arange(len(last), device=last.device), last]), output

    def _unpadded(self, embeds: Tensor | None, batch: Batch) -> Tensor:
        lengths = batch.mask.sum(dim=1).cpu().numpy()
        singly = self._decoder and self._pad_token_id is None  # the stock class then takes no batches
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        if singly or self.model.config.is_encoder_decoder:  # BART wants as many end tokens in each row
            groups = list(np.arange(len(lengths))[:, None])
        found = []
        for rows in groups:
            part = batch.rows(rows, lengths[rows[0]])
            found.append(self._plain(None if embeds is None else embeds[rows, : part.ids.shape[1]], part)[0])
        return torch.cat(found)[np.argsort(np.concatenate(groups))]

    def _plain(self, embeds: Tensor | None, batch: Batch, **options: bool) -> tuple[Tensor, Any]:
        """The model still sees the ids, from which some take their positions or the place that the head reads."""
        if embeds is not None and self.route.name == "ids":
            raise Unsupported("the model cannot be run from word embeddings")
        inputs, swaps = self._inputs(batch, fused=False, cuts=False), []
        model = frozen_copy(self.model) if self.route.volatile and not self.training else self.model

        def swap(module: nn.Module, given: tuple[Tensor, ...], looked_up: Tensor) -> Tensor:
            assert embeds is not None
            swaps.append(module)
            if torch.equal(given[0][:, : embeds.shape[1]], batch.ids):  # the model may have padded them further
                return torch.cat([embeds, looked_up[:, embeds.shape[1] :]], dim=1)
            assert torch.equal(given[0].T, batch.ids)
            return embeds.transpose(0, 1)

        with ExitStack() as hooks:
            if embeds is not None:
                hooks.enter_context(model.get_input_embeddings().register_forward_hook(swap))
            output = model(input_ids=batch.ids, **inputs, **options)
        assert len(swaps) == (embeds is not None)
        return output.logits, output

    def _first_route(self) -> Route:
        examples, own = self.encoder.encode(_PROBE), self.model
        self.model, self.route = frozen_copy(own), Route("ids")
        try:
            before = _make_up(self.model)
            predict(self, examples)
            volatile = _make_up(self.model) != before
        except _FAULTS as error:
            raise PlantedError(
                f"This {self.architecture} model cannot be run on its tokenizer's output ({error}). Give the model's "
                "own tokenizer, or a function from texts to probabilities."
            ) from error
        finally:
            self.model = own
        pads = self._masks and not volatile
        self.route = Route("padded" if pads else "unpadded", pads and self._may_cut(examples), volatile)
        self._settle(examples)
        return self.route

    @torch.no_grad()
    def _may_cut(self, examples: Sequence[Example]) -> bool:
        """A nearly constant head would hide a difference in the logits, so the hidden state is compared too."""
        found: list[Tensor] = []
        for norm in self._norms()[-1:]:
            with norm.register_forward_hook(lambda *call: found.append(call[-1][:, 0])), suppress(*_FAULTS):
                for self.route in Route("padded"), Route("padded", cuts=True):
                    found.append(self(self.collate(examples)))
                return torch.allclose(found[0], found[2], atol=1e-4) and _same(found[1].numpy(force=True), found[3])
        return False

    def _settle(self, examples: Sequence[Example]) -> np.ndarray | None:
        """Returns the plain pass's logits. Each batch is padded further than it need be, as others will be."""
        lengths, route = [len(example) for example in examples], self.route
        if route.name == "ids":
            return None
        self.route = route._replace(name="ids", cuts=False)
        plain = predict(self, examples)

        def batch(rows: np.ndarray) -> Batch:
            width = min(max(lengths[row] for row in rows) + 3, self.encoder.max_length)
            return self.collate([examples[row] for row in rows], width)

        def run(batch: Batch) -> Tensor:
            return self.logits(self.embeddings(batch.ids), batch)

        for self.route in dict.fromkeys([route, route._replace(name="unpadded", cuts=False)]):
            try:
                if _same(plain, forward_passes(self, lengths, batch, run)):
                    return plain
            except _FAULTS as error:
                if out_of_memory(error):
                    raise
        self.route = route._replace(name="ids", cuts=False)
        return plain

    def _norms(self) -> list[nn.Module]:
        """The two LayerNorms around an encoder's last feed-forward block."""
        if "_norm_names" not in vars(self):
            norms = [name for name, each in self._body.base_model.named_modules() if isinstance(each, nn.LayerNorm)]
            self._norm_names = [] if self._decoder or len(norms) < 3 else norms[-2:]
        return [self._body.base_model.get_submodule(name) for name in self._norm_names]


def _first_position(module: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor | None:
    return inputs[0][:, :1] if vars(module).get("cuts") else None


def _same(plain: np.ndarray, ours: np.ndarray | Tensor) -> bool:
    """Up to fp32's rounding. The bound shrinks with the logits, or a model with small ones would always pass."""
    found = ours.numpy(force=True) if isinstance(ours, Tensor) else ours
    return bool(np.abs(plain - found).max() <= 1e-4 * np.abs(plain).max() + 1e-7)


def _make_up(model: nn.Module) -> list[type]:
    return list(map(type, model.modules()))
