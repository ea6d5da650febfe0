"""A causal language model that scores endings of prompts, and computes what prompts have in common only once."""

import inspect
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np
import regex
import torch
from torch import Tensor

from planted.data.words import UNSPACED
from planted.errors import PlantedError
from planted.models.batcher import out_of_memory, run_packed
from planted.models.network import Network
from planted.models.subjects.decoding import Ids, decode
from planted.models.subjects.folders import LOAD_IT_YOURSELF, Folder, load_pretrained, refuse_unused
from planted.progress import log

_ROOM = 2**30  # bytes of keys and values that are kept
_GOES_ON = regex.compile(rf"(?V1)[\w--[{UNSPACED}]]")


class Causal(Network):
    """Keys and values are held as (layer, 2, head, token, dim). Batches pad them on the left and new tokens on the
    right, so no padding lies between real tokens, and a sliding window sees what it would in a plain pass.
    """

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model, self.tokenizer, self.architecture, self.labels = model, tokenizer, model.config.model_type, []
        self.precision = "fp32" if model.dtype == torch.float32 else str(model.dtype).removeprefix("torch.")
        self.revision: str | None = None  # the commit of a model from the hub
        self.shares: bool | None = None  # None: not yet tried
        self._trunks: dict[tuple[int, ...], Tensor] = {}
        self._accepted = inspect.signature(model.forward).parameters
        ends = np.ravel([model.generation_config.eos_token_id or []]).tolist()
        self._ends = {*ends, tokenizer.eos_token_id}

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    @property
    def width(self) -> int:
        return self.model.get_input_embeddings().embedding_dim

    def forget(self) -> None:
        """Drops the keys and values that are kept."""
        self._trunks.clear()

    def answer(self, prompt: Ids, limit: int) -> Ids:
        """Greedy, with the token that ends it, if one does."""
        self._check_room(len(prompt) + limit)

        def ends(made: Ids) -> bool:
            return made[-1] in self._ends or len(made) == limit

        return decode(self.model, [([], [prompt])], limit, ends, lambda logits: logits.argmax(dim=1))[0] or []

    @torch.no_grad()
    def scores(self, prompts: Sequence[Ids], endings: Sequence[Ids], whole: bool, keep: bool = False) -> np.ndarray:
        """(prompt, ending) log-probabilities. `whole` also demands that the next token does not lengthen the word.

        Later prompts build on those to `keep`.
        """
        lengths = [len(prompt) + max(map(len, endings)) for prompt in prompts]
        self._check_room(max(lengths))
        if self.shares is None:
            self._try_sharing(max(prompts, key=len), endings, whole)
        found = np.empty((len(prompts), len(endings)))

        def run(rows: np.ndarray) -> None:
            batch = [prompts[row] for row in rows]
            found[rows] = (
                self._shared(batch, endings, whole, keep) if self.shares else self.plain(batch, endings, whole)
            )

        run_packed(
            self,
            [length - self._trunk(prompt)[1] * 3 // 4 for prompt, length in zip(prompts, lengths, strict=True)],
            run,
        )
        return found

    @torch.no_grad()
    def plain(self, prompts: Sequence[Ids], endings: Sequence[Ids], whole: bool) -> np.ndarray:
        """Each prompt with each ending in a pass of its own."""

        def one(prompt: Ids, ending: Ids) -> float:
            logits = self.model(input_ids=torch.tensor([prompt + ending], device=self.device)).logits
            return self._total(logits[0, len(prompt) - 1 :], ending, whole)

        return np.array([[one(prompt, ending) for ending in endings] for prompt in prompts])

    def _try_sharing(self, prompt: Ids, endings: Sequence[Ids], whole: bool) -> None:
        """Recurrent layers and the like have no keys and values to share."""
        batch = [prompt, prompt[: len(prompt) // 2] + prompt[-1:]]
        try:
            self._shared([prompt], endings, whole, keep=True)
            found = self._shared(batch, endings[:2], whole, keep=False)
            near = 1e-3 if self.precision == "fp32" else 0.05
            self.shares = bool(np.allclose(found, self.plain(batch, endings[:2], whole), rtol=near, atol=4 * near))
        except (TypeError, ValueError, RuntimeError, IndexError, AttributeError, AssertionError) as error:
            if out_of_memory(error):
                raise
            self.shares = False
        if not self.shares:
            self._trunks.clear()
            log.warning("this model cannot share the beginnings of prompts, so it runs more slowly")

    def _shared(self, prompts: Sequence[Ids], endings: Sequence[Ids], whole: bool, keep: bool) -> np.ndarray:
        """One ending goes through the model with its prompt. Several branch off after it."""
        trunks, tail = list(map(self._trunk, prompts)), endings[0] if len(endings) == 1 else []
        rests = [prompt[size:] + tail for prompt, (_, size) in zip(prompts, trunks, strict=True)]
        logits, states = self._extend([past for past, _ in trunks], rests, len(tail) + 1)
        for prompt, state in zip(prompts, states, strict=True) if keep else ():
            self._trunks[tuple(prompt)] = state[..., : len(prompt), :].clone()
            while sum(each.nbytes for each in self._trunks.values()) > _ROOM and len(self._trunks) > 1:
                del self._trunks[next(iter(self._trunks))]
        if tail:
            return np.array([[self._total(each, tail, whole)] for each in logits])
        found = np.empty((len(prompts), len(endings)))
        for start in range(0, len(endings), 4):
            part = list(endings[start : start + 4])
            more = iter(self._extend([each for each in states for _ in part], part * len(prompts), None)[0])
            for row, first in enumerate(logits):
                found[row, start : start + 4] = [self._total(torch.cat([first, next(more)]), e, whole) for e in part]
        return found

    def _trunk(self, prompt: Ids) -> tuple[Tensor | None, int]:
        """The longest beginning that is kept, and its length. The last token is always run, for its logits."""
        sizes = {trunk: sum(takewhile(bool, map(eq, trunk, prompt[:-1]))) for trunk in self._trunks}
        best = max(sizes, key=sizes.__getitem__, default=())
        return (self._trunks[best][..., : sizes[best], :], sizes[best]) if sizes.get(best) else (None, 0)

    def _extend(
        self, pasts: Sequence[Tensor | None], rests: Sequence[Ids], last: int | None
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Each row's logits at its `last` new tokens and, unless that is None for all of them, its keys and values."""
        from transformers import DynamicCache

        sizes = [0 if past is None else past.shape[-2] for past in pasts]
        before, longest, cache = max(sizes), max(map(len, rests)), DynamicCache()
        if before:
            like = next(past for past in pasts if past is not None)
            padded = like.new_zeros(*like.shape[:2], len(pasts), like.shape[2], before, like.shape[4])
            for row, past in enumerate(pasts):
                if past is not None:
                    padded[:, :, row, :, before - sizes[row] :] = past
            for number, (keys, values) in enumerate(padded):
                cache.update(keys, values, number)
        spans = [range(before - size, before + len(rest)) for size, rest in zip(sizes, rests, strict=True)]
        mask = torch.tensor([[at in span for at in range(before + longest)] for span in spans], device=self.device)
        wanted = [range(len(rest))[-(last or len(rest)) :] for rest in rests]
        places = sorted({at for each in wanted for at in each})
        few = {"logits_to_keep": torch.tensor(places, device=self.device)} if "logits_to_keep" in self._accepted else {}
        logits = self.model(
            input_ids=torch.tensor([rest + [0] * (longest - len(rest)) for rest in rests], device=self.device),
            attention_mask=mask.long(),
            position_ids=(mask.cumsum(dim=1) - 1)[:, before:],
            cache=cache,
            use_cache=True,
            **few,
        ).logits
        found = [logits[row, [places.index(at) if few else at for at in each]] for row, each in enumerate(wanted)]
        if last is None:
            return found, []
        states = torch.stack([torch.stack([layer.keys, layer.values]) for layer in cache.layers])
        return found, [states[:, :, row, :, span.start : span.stop] for row, span in enumerate(spans)]

    def _total(self, logits: Tensor, ending: Ids, whole: bool) -> float:
        """`logits` are those before each of the ending's tokens, and after the last."""
        logs = logits.float().log_softmax(dim=1)
        stops = logs[-1, : len(self._goes_on)][~self._goes_on[: logs.shape[1]]].logsumexp(dim=0) if whole else 0
        return float(logs[range(len(ending)), ending].sum() + stops)

    @cached_property
    def _goes_on(self) -> Tensor:
        """Which tokens lengthen a word. Each is decoded after another, since a first token may lose its space."""
        lead = self.tokenizer("a", add_special_tokens=False)["input_ids"][:1]
        said = self.tokenizer.backend_tokenizer.decode_batch([[*lead, at] for at in range(len(self.tokenizer))], True)
        start = len(self.tokenizer.backend_tokenizer.decode(lead, True))
        return torch.tensor([bool(_GOES_ON.match(text, start)) for text in said], device=self.device)

    def _check_room(self, length: int) -> None:
        if length > (room := getattr(self.model.config.get_text_config(), "max_position_embeddings", None) or length):
            raise PlantedError(
                f"A prompt and its answer take {length:,} tokens, and the model reads {room:,}. Shorten the text."
            )


def load_causal(folder: Folder, dtype: torch.dtype) -> tuple[Any, Any]:
    """Loads a frozen language model and its tokenizer."""
    import transformers  # many jobs load no model

    for name in folder.settings("config.json").get("architectures") or ():
        if name not in dir(transformers):
            raise PlantedError(f"{folder.name} was saved by {name}, which is no stock class. {LOAD_IT_YOURSELF}")
        if not getattr(transformers, name).can_generate():
            raise PlantedError(f"{folder.name} was not trained to write text. Give a causal language model.")
    model, tokenizer, missing, unused = load_pretrained(folder, transformers.AutoModelForCausalLM, dtype=dtype)
    if missing or folder.settings("config.json").get("is_encoder_decoder"):
        raise PlantedError(f"{folder.name} was not trained to continue a text. Give a causal language model.")
    refuse_unused(folder, model, unused)
    return model.requires_grad_(False).eval(), tokenizer
