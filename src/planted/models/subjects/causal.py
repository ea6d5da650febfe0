"""A causal language model that scores endings of prompts, and computes what prompts have in common only once."""

from collections.abc import Sequence
from functools import cached_property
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
from planted.models.subjects.prefixes import Extension, PrefixCache, extend
from planted.models.subjects.routes import MODEL_FAULTS
from planted.progress import log

_WORD_CHARACTER = regex.compile(rf"(?V1)[\w--[{UNSPACED}]]")
_ENDINGS_PER_PASS = 4
_CACHED_TOKEN_SAVING = 0.75  # the share of a token's cost in a batch that is saved if it is cached

# How far the log-probabilities from shared prefixes may be from those of plain passes: (relative, absolute).
_FP32_TOLERANCE = (1e-3, 4e-3)
_HALF_PRECISION_TOLERANCE = (0.05, 0.2)


class Causal(Network):
    """A frozen causal language model of transformers, with its fast tokenizer. It works on token ids."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model = model
        self.tokenizer = tokenizer
        self.architecture = model.config.model_type
        self.labels = []
        self.precision = "fp32" if model.dtype == torch.float32 else str(model.dtype).removeprefix("torch.")
        self.revision: str | None = None  # the commit of a model from the hub
        self.shares_prefixes: bool | None = None  # None until it has been tried
        self._prefixes = PrefixCache()
        configured_end_ids = np.ravel([model.generation_config.eos_token_id or []]).tolist()  # none, one or a list
        self._end_ids = {*configured_end_ids, tokenizer.eos_token_id}

    def save(self, folder: Path) -> None:
        """Writes an ordinary Hugging Face checkpoint."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    @property
    def width(self) -> int:
        return self.model.get_input_embeddings().embedding_dim

    def forget(self) -> None:
        """Drops the keys and values that are kept from earlier prompts."""
        self._prefixes.clear()

    def answer(self, prompt: Ids, limit: int) -> Ids:
        """Returns the greedy continuation of a prompt: at most `limit` tokens, with the end token if there is one."""
        self._require_room(len(prompt) + limit)

        def is_complete(tokens: Ids) -> bool:
            return tokens[-1] in self._end_ids or len(tokens) == limit

        def likeliest(logits: Tensor) -> Tensor:
            return logits.argmax(dim=1)

        no_prefix: Ids = []
        [continuation] = decode(self.model, [(no_prefix, [prompt])], limit, is_complete, likeliest)
        return continuation or []

    @torch.no_grad()
    def scores(self, prompts: Sequence[Ids], endings: Sequence[Ids], whole: bool, keep: bool = False) -> np.ndarray:
        """Returns the (prompt, ending) log-probabilities that each ending follows each prompt.

        With `whole`, the ending must also be a whole word, which the next token does not lengthen. With `keep`, these
        prompts' keys and values are kept, and later prompts that begin alike build on them.
        """
        longest_ending = max(len(ending) for ending in endings)
        longest_prompt = max(prompts, key=len)
        self._require_room(len(longest_prompt) + longest_ending)
        if self.shares_prefixes is None:
            self._try_sharing(longest_prompt, endings, whole)

        costs = []  # in tokens
        for prompt in prompts:
            saving = int(_CACHED_TOKEN_SAVING * self._prefixes.longest_prefix(prompt).length)
            costs.append(len(prompt) + longest_ending - saving)
        log_probs = np.empty((len(prompts), len(endings)))

        def score_batch(indices: np.ndarray) -> None:
            batch = [prompts[index] for index in indices]
            if self.shares_prefixes:
                log_probs[indices] = self._shared_scores(batch, endings, whole, keep)
            else:
                log_probs[indices] = self._plain_scores(batch, endings, whole)

        run_packed(self, costs, score_batch)
        return log_probs

    def _plain_scores(self, prompts: Sequence[Ids], endings: Sequence[Ids], whole: bool) -> np.ndarray:
        """Returns the (prompt, ending) log-probabilities, from a separate pass for each prompt with each ending."""
        log_probs = np.empty((len(prompts), len(endings)))
        for row, prompt in enumerate(prompts):
            for column, ending in enumerate(endings):
                ids = torch.tensor([prompt + ending], device=self.device)
                logits = self.model(input_ids=ids).logits[0, len(prompt) - 1 :]
                log_probs[row, column] = self._log_probability(logits, ending, whole)
        return log_probs

    def _try_sharing(self, prompt: Ids, endings: Sequence[Ids], whole: bool) -> None:
        """Sets `shares_prefixes` to whether building on a kept prefix gives the scores of plain passes.

        It does not for recurrent layers and the like, which have no keys and values to share.
        """
        shortened = prompt[: len(prompt) // 2] + prompt[-1:]
        trial_prompts = [prompt, shortened]
        trial_endings = endings[:2]
        relative, absolute = _FP32_TOLERANCE if self.precision == "fp32" else _HALF_PRECISION_TOLERANCE
        try:
            self._shared_scores([prompt], endings, whole, keep=True)
            shared = self._shared_scores(trial_prompts, trial_endings, whole, keep=False)
            plain = self._plain_scores(trial_prompts, trial_endings, whole)
            self.shares_prefixes = bool(np.allclose(shared, plain, rtol=relative, atol=absolute))
        except MODEL_FAULTS as error:
            if out_of_memory(error):
                raise
            self.shares_prefixes = False
        if not self.shares_prefixes:
            self.forget()
            log.warning("this model cannot share the beginnings of prompts, so it runs more slowly")

    def _shared_scores(self, prompts: Sequence[Ids], endings: Sequence[Ids], whole: bool, keep: bool) -> np.ndarray:
        """Returns the (prompt, ending) log-probabilities, and runs only the tokens after each prompt's kept prefix.

        A lone ending goes through the model together with its prompt. Several branch off after the prompt.
        """
        lone_ending = endings[0] if len(endings) == 1 else []
        prefixes = [self._prefixes.longest_prefix(prompt) for prompt in prompts]
        suffixes = [prompt[prefix.length :] + lone_ending for prompt, prefix in zip(prompts, prefixes, strict=True)]
        extension = extend(self.model, prefixes, suffixes, last=len(lone_ending) + 1)
        if keep:
            for prompt, prefix in zip(prompts, extension.prefixes, strict=True):
                assert prefix.keys_values is not None
                self._prefixes.add(prompt, prefix.keys_values)
        if lone_ending:
            return np.array([[self._log_probability(logits, lone_ending, whole)] for logits in extension.logits])

        blocks = []
        for start in range(0, len(endings), _ENDINGS_PER_PASS):
            blocks.append(self._branch_scores(extension, endings[start : start + _ENDINGS_PER_PASS], whole))
        return np.hstack(blocks)

    def _branch_scores(self, prompts: Extension, endings: Sequence[Ids], whole: bool) -> np.ndarray:
        """Returns the (prompt, ending) log-probabilities for prompts that have just run, from one more pass."""
        prefixes = []
        suffixes: list[Ids] = []
        for prefix in prompts.prefixes:
            prefixes += [prefix] * len(endings)
            suffixes += endings
        branches = extend(self.model, prefixes, suffixes, last=None)

        log_probs = np.empty((len(prompts.logits), len(endings)))
        for row, logits_after_prompt in enumerate(prompts.logits):
            for column, ending in enumerate(endings):
                logits = torch.cat([logits_after_prompt, branches.logits[row * len(endings) + column]])
                log_probs[row, column] = self._log_probability(logits, ending, whole)
        return log_probs

    def _log_probability(self, logits: Tensor, ending: Ids, whole: bool) -> float:
        """Returns an ending's log-probability, from the logits before each of its tokens and after the last.

        With `whole`, it includes the probability that the next token does not lengthen the word.
        """
        log_probs = logits.float().log_softmax(dim=1)
        total = log_probs[range(len(ending)), ending].sum()
        if whole:
            vocabulary_size = min(log_probs.shape[1], len(self._lengthens_word))  # the model's or the tokenizer's
            next_log_probs = log_probs[-1, :vocabulary_size]
            ends_word = ~self._lengthens_word[:vocabulary_size]
            total = total + next_log_probs[ends_word].logsumexp(dim=0)
        return float(total)

    @cached_property
    def _lengthens_word(self) -> Tensor:
        """Says for each token of the vocabulary whether it lengthens the word before it.

        Each is decoded after another token, since a first token may lose its leading space.
        """
        backend = self.tokenizer.backend_tokenizer
        lead_ids = self.tokenizer("a", add_special_tokens=False)["input_ids"][:1]
        lead_length = len(backend.decode(lead_ids, skip_special_tokens=True))
        pairs = [[*lead_ids, token_id] for token_id in range(len(self.tokenizer))]
        texts = backend.decode_batch(pairs, skip_special_tokens=True)
        return torch.tensor([bool(_WORD_CHARACTER.match(text, lead_length)) for text in texts], device=self.device)

    def _require_room(self, length: int) -> None:
        """Refuses a sequence of `length` tokens if the model states a limit, and that is lower."""
        limit = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        if limit and length > limit:
            raise PlantedError(
                f"A prompt and its answer take {length:,} tokens, and the model reads {limit:,}. Shorten the text."
            )


def load_causal(folder: Folder, dtype: torch.dtype) -> tuple[Any, Any]:
    """Loads a frozen language model and its tokenizer. Refuses a folder that holds any other kind of model."""
    import transformers  # many jobs load no model

    config = folder.settings("config.json")
    for name in config.get("architectures") or ():
        if name not in dir(transformers):
            raise PlantedError(f"{folder.name} was saved by {name}, which is no stock class. {LOAD_IT_YOURSELF}")
        if not getattr(transformers, name).can_generate():
            raise PlantedError(f"{folder.name} was not trained to write text. Give a causal language model.")
    loaded = load_pretrained(folder, transformers.AutoModelForCausalLM, dtype=dtype)
    if loaded.missing or config.get("is_encoder_decoder"):
        raise PlantedError(f"{folder.name} was not trained to continue a text. Give a causal language model.")
    refuse_unused(folder, loaded.model, loaded.unused)
    return loaded.model.requires_grad_(False).eval(), loaded.tokenizer
