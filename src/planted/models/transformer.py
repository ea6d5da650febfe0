"""Any Hugging Face sequence classifier behind the Classifier interface, on the stock classes."""

import copy
import inspect
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from tokenizers import AddedToken
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging as transformers_logging

from planted.data.rows import Row
from planted.errors import PlantedError
from planted.models.classifier import Batch, Classifier, Unsupported
from planted.models.encoding import Encoder
from planted.models.network import frozen_copy

_PROBE = [Row(("A short text to try the model on, and a little more.",)), Row(("Two", "texts"))]
_CHECKED: WeakKeyDictionary[Any, dict[Any, bool]] = WeakKeyDictionary()  # so that a caller's model is checked once


class Transformer(Classifier):
    def __init__(self, model: Any, tokenizer: Any, max_length: int | None = None, cuts: bool | None = None) -> None:
        """Takes over `model` and `tokenizer`; see `borrow` for a caller's. `cuts` is from an earlier check of them."""
        super().__init__()
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise PlantedError(f"{type(tokenizer).__name__} gives no offsets. Use the model's fast tokenizer.")
        if model.use_kernels:  # on a GPU these come from the hub, and need have no backward pass
            model.reset_kernels()
        model.set_attn_implementation("eager")
        self.model, self.tokenizer = model.float(), tokenizer
        self.architecture = model.config.model_type
        self.labels = [str(model.config.id2label[index]) for index in range(model.config.num_labels)]
        accepted = inspect.signature(model.forward).parameters
        self._typed = "token_type_ids" in tokenizer.model_input_names and "token_type_ids" in accepted
        self._decoder = isinstance(getattr(model, "score", None), nn.Linear)
        named = {name: getattr(tokenizer, f"{name}_token_id") for name in ("unk", "mask", "pad")}
        limit = min(max_length or tokenizer.model_max_length, _position_limit(model))
        self.encoder = Encoder(tokenizer.backend_tokenizer, limit, named, tokenizer.truncation_side == "left")
        self.eval()
        self.cuts = self._check() if cuts is None else cuts
        if self.cuts:
            self._cut()

    @property
    def embeddings(self) -> nn.Embedding:
        return self.model.get_input_embeddings()

    @property
    def width(self) -> int:
        return self.model.config.hidden_size

    def logits(self, embeds: Tensor, batch: Batch) -> Tensor:
        return self._run(embeds, batch)[0]

    def attentions(self, embeds: Tensor, batch: Batch) -> tuple[Tensor, Sequence[Tensor], Tensor]:
        logits, output = self._run(embeds, batch, output_attentions=True)
        weights = getattr(output, "attentions", None)
        if not weights or any(layer is None or layer.shape[2:] != 2 * embeds.shape[1:2] for layer in weights):
            raise Unsupported("the model gives no attention from token to token")
        return logits, weights, self._read_position(batch)

    def save(self, folder: Path) -> None:
        self.tokenizer.model_max_length = self.encoder.max_length
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def _extend_vocabulary(self, tokens: list[AddedToken]) -> None:
        self.tokenizer.add_tokens(tokens)
        if len(self.tokenizer) > self.embeddings.num_embeddings:
            self.model.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)

    def _run(self, embeds: Tensor, batch: Batch, **options: bool) -> tuple[Tensor, Any]:
        inputs = {"inputs_embeds": embeds, "attention_mask": batch.mask.long(), "return_dict": True, **options}
        fused = self.fused_attention and self.model._supports_sdpa and not options  # it keeps no attention weights
        self.model.config._attn_implementation = "sdpa" if fused else "eager"
        if self._typed:
            inputs["token_type_ids"] = batch.type_ids
        if not self._decoder:
            output = self.model(**inputs)
            return output.logits, output
        # Given embeddings, a stock decoder classifier cannot see where the padding starts, and would read it.
        output = self.model.base_model(**inputs, use_cache=False)
        last = self._read_position(batch)
        return self.model.score(output.last_hidden_state[torch.arange(len(last), device=last.device), last]), output

    def _read_position(self, batch: Batch) -> Tensor:
        """Where the head reads: an encoder's first token, or a decoder's last one that is not padding."""
        if not self._decoder:
            return torch.zeros_like(batch.ids[:, 0])
        pad = self.model.config.pad_token_id
        real = batch.mask if pad is None else batch.mask & ~(batch.special & (batch.ids == pad))
        return (real * torch.arange(real.shape[1], device=real.device)).argmax(dim=1)

    @torch.no_grad()
    def _check(self) -> bool:
        """Refuses a model whose logits from padded embeddings are not its plain ones: every method rests on that.

        Returns whether the last feed-forward block may skip all but the first token, which is all that most encoder
        heads read.
        """
        examples, norms = self.encoder.encode(_PROBE), self._norms()
        states: list[Tensor] = []
        with ExitStack() as hooks:
            # A nearly constant head would hide a difference in the logits, so the hidden state is compared too.
            for norm in norms[-1:]:
                hooks.enter_context(norm.register_forward_hook(lambda *call: states.append(call[-1][:, 0])))
            try:
                plain = torch.cat([self._plain_logits(self.collate([example])) for example in examples])
                if norms:
                    with suppress(RuntimeError, IndexError, ValueError), self._cut():
                        same = torch.allclose(self(self.collate(examples)), plain, atol=1e-4, rtol=1e-4)
                        if same and torch.allclose(states[-1], torch.cat(states[: len(examples)]), atol=1e-4):
                            return True
                if torch.allclose(self(self.collate(examples)), plain, atol=1e-2, rtol=1e-2):
                    return False
                fault = "its logits then differ"
            except (TypeError, ValueError, RuntimeError, IndexError) as error:
                fault = str(error)
        raise PlantedError(
            f"This {self.architecture} model cannot be run from padded word embeddings ({fault}). Use an encoder "
            "or decoder classifier, such as BERT, RoBERTa, GPT-2 or Llama, with its own tokenizer."
        )

    def _plain_logits(self, batch: Batch) -> Tensor:
        types = {"token_type_ids": batch.type_ids} if self._typed else {}
        return self.model(input_ids=batch.ids, **types, return_dict=True).logits

    def _norms(self) -> list[nn.Module]:
        """The two LayerNorms around an encoder's last feed-forward block."""
        norms = [module for module in self.model.base_model.modules() if isinstance(module, nn.LayerNorm)]
        return [] if self._decoder or len(norms) < 3 else [*norms[-2:]]

    def _cut(self) -> RemovableHandle:
        return self._norms()[0].register_forward_pre_hook(_first_position)


def _first_position(module: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0][:, :1]


def _position_limit(model: Any) -> int:
    positions = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if isinstance(positions, nn.Embedding) and positions.padding_idx is not None:
        return positions.num_embeddings - positions.padding_idx - 1  # RoBERTa counts from the padding index
    limit = getattr(model.config, "max_position_embeddings", -1)
    return limit if limit > 0 else 512


def borrow(model: Any, tokenizer: Any) -> Transformer:
    """Wraps a caller's model without changing it. The weights are shared rather than copied."""
    if not hasattr(model, "config") or "Classification" not in " ".join(kind.__name__ for kind in type(model).__mro__):
        raise PlantedError(f"{type(model).__name__} is no classifier. Load it with AutoModelForSequenceClassification.")
    checked = _CHECKED.setdefault(model, {})
    key = (type(tokenizer), len(tokenizer), *tokenizer.model_input_names, *map(type, model.modules()))
    classifier = Transformer(frozen_copy(model), copy.deepcopy(tokenizer), cuts=checked.get(key))
    checked[key] = classifier.cuts
    return _single_label(classifier)


def load_transformer(source: str) -> Transformer:
    """A fine-tuned classifier."""
    model, tokenizer, missing = _load(source)
    if missing:
        raise PlantedError(
            f"{source} has no trained weights for {', '.join(sorted(missing)[:4])}, so its predictions would be "
            "random. Use a fine-tuned classifier."
        )
    return _single_label(Transformer(model, tokenizer))


def new_transformer(source: str, labels: Sequence[str], max_length: int) -> Transformer:
    """A pretrained model with a head for these labels."""
    model, tokenizer, _ = _load(
        source,
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        problem_type="single_label_classification",
        ignore_mismatched_sizes=True,
    )
    if tokenizer.pad_token is None:  # so that the checkpoint also takes batches outside planted
        tokenizer.pad_token = tokenizer.eos_token
    model.config.pad_token_id = tokenizer.pad_token_id
    return Transformer(model, tokenizer, max_length)


def _load(source: str, **options: Any) -> tuple[Any, Any, set[str]]:
    transformers_logging.disable_progress_bar()
    try:
        model, report = AutoModelForSequenceClassification.from_pretrained(
            source,
            dtype=torch.float32,
            attn_implementation="eager",
            output_loading_info=True,
            use_kernels=False,
            **options,
        )
        tokenizer = AutoTokenizer.from_pretrained(source)
    except (OSError, ValueError) as error:
        raise PlantedError(
            f"Cannot load the model {source}: {str(error).splitlines()[0]} Give a hub name, or a folder to which a "
            "model and its tokenizer were written with save_pretrained."
        ) from error
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise PlantedError(f"{source} has no tokenizer. Add it with tokenizer.save_pretrained.")
    return model, tokenizer, set(report["missing_keys"])


def _single_label(classifier: Transformer) -> Transformer:
    problem = classifier.model.config.problem_type
    if len(classifier.labels) < 2 or problem in ("regression", "multi_label_classification"):
        raise PlantedError("This is a regression or multi-label model. Use one that picks one of two or more classes.")
    return classifier
