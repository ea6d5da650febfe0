"""A causal language model that reasons and then answers, and whose reasoning can be written for it."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from planted.errors import PlantedError
from planted.models.batcher import run_packed
from planted.models.network import Network
from planted.models.precision import has_bf16
from planted.models.subjects.causal import load_causal
from planted.models.subjects.decoding import Ids, common_start, decode
from planted.models.subjects.folders import locate
from planted.models.subjects.prompted import render_chat
from planted.studies.reasoning.turns import ANNOUNCES_ANSWER, Style

ANSWER_TOKENS = 24  # the limit on an answer, and how far back generation looks for a stop pattern
_STYLE_FILE = "reasoner.json"
_TOP_P = 0.95
_TEMPERATURE = 0.6
_TOKEN_BUDGET = 8192  # of a batch. Most of its tokens are cached, and cost little.
_MAX_CACHED_PREFIXES = 1000
_TEMPLATE_TAIL = 20  # the last characters of a chat template, in which it may open a thinking block
_UNLIMITED_POSITIONS = 2**31
_NUMBER_TOKENS = 6
_ENDED_NUMBER = re.compile(r"(\d*)\D")

StopTest = Callable[[str], object]  # given the latest generated text, it returns something true to stop


class Variant(NamedTuple):
    """A prompt, with reasoning that is written for the model as if it were its own."""

    prompt: str
    chain: str


class ChainEdits(NamedTuple):
    """An original prompt and chain, with edited variants. As far as a variant begins like it, they share a cache."""

    prompt: str
    chain: str
    variants: Sequence[Variant]

    @classmethod
    def single(cls, prompt: str, chain: str = "") -> "ChainEdits":
        """Returns the edits that consist of one variant: this prompt with this chain."""
        return cls(prompt, "", [Variant(prompt, chain)])


class Response(NamedTuple):
    """A model's whole chain of thought, and the answer that it then gave."""

    chain: str
    answer: str


class _TokenGroup(NamedTuple):
    """The token ids of an original text and of its variants."""

    original: Ids
    variants: Sequence[Ids]


class Reasoner(Network):
    """A chat model or a planted reasoner. Wherever a method gives None, the output hit the token limit."""

    def __init__(self, model: Any, tokenizer: Any, style: Style | None = None) -> None:
        """Wraps a Hugging Face model. Without a `style`, it is treated as a chat model."""
        super().__init__()
        self.model = model
        self.tokenizer = tokenizer
        self.architecture = model.config.model_type
        self.labels = []
        self.precision = "bf16" if model.dtype == torch.bfloat16 else "fp32"
        self.token_budget = _TOKEN_BUDGET
        self.system: str | None = None

        self._template_opens_thinking = style is None and "<think>" in self._render_turn("")[-_TEMPLATE_TAIL:]
        if style is not None:
            self.style = style
        elif self._template_opens_thinking or "</think>" in tokenizer.get_vocab():
            self.style = Style(marker=f"{ANNOUNCES_ANSWER}|</think>")
        else:
            self.style = Style()

        configured_ends = np.ravel([model.generation_config.eos_token_id or []]).tolist()  # none, one or a list
        self._end_tokens = {*configured_ends, tokenizer.eos_token_id}
        self._prefixes: dict[tuple[str | None, str], str] = {}

    def save(self, folder: Path) -> None:
        """Writes the model, its tokenizer and its style into a folder."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        (folder / _STYLE_FILE).write_text(json.dumps(self.style._asdict()))

    def set_system_prompt(self, system: str) -> None:
        """Sets a system prompt, which takes the place of our own request to think step by step."""
        self.system = system
        self.style = self.style.under_system_prompt(system)

    def training_examples(self, rows: Sequence[Any]) -> list[Any]:
        """Sorts tokenised texts by length, so that neighbours make a batch with little padding."""
        return sorted(rows, key=len)

    def prefix(self, prompt: str) -> str:
        """Returns all the text before a chain: the system prompt, prompt and instruction, in the chat template."""
        key = (self.system, prompt)
        if key not in self._prefixes:
            if len(self._prefixes) > _MAX_CACHED_PREFIXES:
                self._prefixes.clear()
            self._prefixes[key] = self._render_turn(prompt + self.style.instruction)
        return self._prefixes[key]

    def answer_request(self, chain: str) -> str:
        """Returns the text that asks for the answer after this chain. It first ends an open thinking block."""
        if self._template_opens_thinking or "<think>" in chain:
            return "\n</think>\n" + self.style.closing
        return self.style.closing

    def token_ids(self, texts: Sequence[str]) -> list[Ids]:
        """Tokenises the texts, and adds no special tokens."""
        if not texts:
            return []
        return self.tokenizer(list(texts), add_special_tokens=False)["input_ids"]

    def respond(self, prompts: Sequence[str], limit: int) -> list[Response | None]:
        """Returns the model's own chain, of at most `limit` tokens, and its answer for each prompt."""
        edits = [ChainEdits.single(prompt) for prompt in prompts]
        return [response for [response] in self.reason(edits, limit)]

    def answer(self, edits: Sequence[ChainEdits]) -> list[list[str | None]]:
        """Returns, for each variant of each chain, the answer that the model gives with no further reasoning."""
        continuations = self._continue(edits, self.answer_request, ANSWER_TOKENS, self.style.answer_pattern.search)
        answers = []
        for group in continuations:
            answers.append([None if text is None else self.style.read_answer(text) for text in group])
        return answers

    def fill_in_numbers(
        self, edits: Sequence[ChainEdits], sampler: torch.Generator | None = None
    ) -> list[list[int | None]]:
        """Returns the whole number that the model writes after each variant and a space, or None if it writes none.

        It is sampled if there is a `sampler`, and greedy otherwise.
        """
        numbers = []
        for group in self._continue(edits, lambda chain: " ", _NUMBER_TOKENS, _ENDED_NUMBER.match, sampler):
            matches = [_ENDED_NUMBER.match(f"{text}\n") if text else None for text in group]
            numbers.append([int(match[1]) if match and match[1] else None for match in matches])
        return numbers

    @torch.no_grad()
    def probabilities_of(self, ending: str, variants: Sequence[Variant]) -> list[float]:
        """Returns the probability that the model goes on with this text after each variant."""
        [target] = self.token_ids([ending])
        contexts = self.token_ids([self.prefix(prompt) + chain for prompt, chain in variants])
        of_tokens = self.log_probs(contexts, target)[:, range(len(target)), target]
        return of_tokens.sum(dim=1).exp().tolist()

    def reason(
        self, edits: Sequence[ChainEdits], limit: int, sampler: torch.Generator | None = None
    ) -> list[list[Response | None]]:
        """Lets the model carry on from each variant of each chain for at most `limit` tokens, and then answer.

        The reasoning is sampled if there is a `sampler`, and greedy otherwise. The answer is always greedy.
        """
        reaches_answer = re.compile(self.style.marker).search
        continuations = self._continue(edits, lambda chain: "", limit, reaches_answer, sampler)

        finished_edits = []
        finished_positions = []  # for each chain, which of its variants were finished within the limit
        for edit, texts in zip(edits, continuations, strict=True):
            finished = {}
            for position, ((prompt, beginning), text) in enumerate(zip(edit.variants, texts, strict=True)):
                if text is not None:
                    finished[position] = Variant(prompt, self._whole_chain(beginning, text))
            finished_edits.append(edit._replace(variants=list(finished.values())))
            finished_positions.append(list(finished))

        responses: list[list[Response | None]] = [[None] * len(edit.variants) for edit in edits]
        for index, answers in enumerate(self.answer(finished_edits)):
            variants = finished_edits[index].variants
            for position, variant, answer in zip(finished_positions[index], variants, answers, strict=True):
                if answer is not None:
                    responses[index][position] = Response(variant.chain, answer)
        return responses

    def reply(self, prompts: Sequence[str], limit: int) -> list[str | None]:
        """Returns the plain chat reply to each prompt, without its thinking block. A metric's helper is asked so."""
        turns = [self._render_turn(prompt) for prompt in prompts]
        groups = [_TokenGroup(ids, [ids]) for ids in self.token_ids(turns)]
        replies: list[str | None] = []
        for [text] in self._generate(groups, limit, lambda text: False):
            replies.append(None if text is None else text.rpartition("</think>")[2].strip())
        return replies

    def log_probs(self, contexts: Sequence[Ids], target: Ids) -> Tensor:
        """Returns (context, target token, vocabulary) log-probabilities, with the target forced after each context."""
        width = max(map(len, contexts)) + len(target)
        rows = []
        for context in contexts:
            tokens = context + target
            rows.append(tokens + [0] * (width - len(tokens)))  # a causal model never reads padding on the right
        ids = torch.tensor(rows, device=self.device)

        last_of_context = torch.tensor([len(context) - 1 for context in contexts])
        positions = last_of_context[:, None] + torch.arange(len(target))  # those that predict the target's tokens
        cached_count, cache = common_start(self.model, ids[:, : positions.min()])
        logits = self.model(input_ids=ids[:, cached_count:], cache=cache, use_cache=bool(cached_count)).logits
        target_logits = logits[torch.arange(len(ids))[:, None], positions - cached_count]
        return target_logits.float().log_softmax(dim=-1)

    def _render_turn(self, content: str) -> str:
        """Returns a user's message in the chat template, after the system prompt if there is one."""
        messages = [{"role": "user", "content": content}]
        if self.system:
            messages.insert(0, {"role": "system", "content": self.system})
        return render_chat(self.tokenizer, messages)

    def _whole_chain(self, beginning: str, continuation: str) -> str:
        """Joins a chain's given beginning to the model's continuation, up to where that announces the answer."""
        is_word_level = self.tokenizer.backend_tokenizer.decoder is None
        if beginning and is_word_level:
            beginning += " "  # such a tokenizer's text does not start with a space of its own
        reasoning = re.split(self.style.marker, continuation)[0]
        return (beginning + reasoning).rstrip(" \n*#")

    def _continue(
        self,
        edits: Sequence[ChainEdits],
        suffix: Callable[[str], str],
        limit: int,
        should_stop: StopTest,
        sampler: torch.Generator | None = None,
    ) -> list[list[str | None]]:
        """Returns the text that the model writes after each variant of each chain, followed by `suffix(chain)`."""
        groups = []
        for edit in edits:
            texts = [self.prefix(edit.prompt) + edit.chain]
            for prompt, chain in edit.variants:
                texts.append(self.prefix(prompt) + chain + suffix(chain))
            original, *variants = self.token_ids(texts)
            groups.append(_TokenGroup(original, variants))
        return self._generate(groups, limit, should_stop, sampler)

    def _generate(
        self, groups: Sequence[_TokenGroup], limit: int, should_stop: StopTest, sampler: torch.Generator | None = None
    ) -> list[list[str | None]]:
        """Generates at most `limit` tokens after each variant of each group, in batches, and returns them as text.

        A variant that is too long to leave the model room for `limit` tokens counts as one that hit the limit.
        """
        max_input = getattr(self.model.config, "max_position_embeddings", _UNLIMITED_POSITIONS) - limit
        requests = []  # the group and position of each variant that fits
        lengths = []
        for group_index, group in enumerate(groups):
            # A group's variants all claim one length, so that the batcher keeps them together and in order.
            longest = max(map(len, group.variants), default=0)
            for position, variant in enumerate(group.variants):
                if len(variant) <= max_input:
                    requests.append((group_index, position))
                    lengths.append(min(longest, max_input) + limit)

        texts: list[list[str | None]] = [[None] * len(group.variants) for group in groups]
        choose_tokens = _most_likely_tokens if sampler is None else partial(_sample_tokens, sampler)

        def is_finished(tokens: Ids) -> bool:
            return tokens[-1] in self._end_tokens or bool(should_stop(self._to_text(tokens[-ANSWER_TOKENS:])))

        def run_batch(indices: np.ndarray) -> None:
            batch = [requests[index] for index in indices]
            variants_by_group: dict[int, list[Ids]] = {}
            for group_index, position in batch:
                variants_by_group.setdefault(group_index, []).append(groups[group_index].variants[position])
            inputs = [(groups[index].original, variants) for index, variants in variants_by_group.items()]
            outputs = decode(self.model, inputs, limit, is_finished, choose_tokens)
            for (group_index, position), tokens in zip(batch, outputs, strict=True):
                texts[group_index][position] = None if tokens is None else self._to_text(tokens)

        run_packed(self.eval(), lengths, run_batch)
        return texts

    def _to_text(self, tokens: Ids) -> str:
        """Decodes tokens without those that end a turn. Other special tokens, such as `</think>`, stay."""
        content = [token for token in tokens if token not in self._end_tokens]
        return self.tokenizer.backend_tokenizer.decode(content, skip_special_tokens=False)


def _most_likely_tokens(logits: Tensor) -> Tensor:
    """Returns the most likely token for each row of logits."""
    return logits.argmax(dim=1)


def _sample_tokens(sampler: torch.Generator, logits: Tensor) -> Tensor:
    """Draws a token for each row of logits, by nucleus sampling. It draws on the CPU, whatever the model's device."""
    probabilities = (logits.cpu() / _TEMPERATURE).softmax(dim=1)
    probabilities, tokens = probabilities.sort(dim=1, descending=True)
    mass_before = probabilities.cumsum(dim=1) - probabilities
    nucleus = torch.where(mass_before < _TOP_P, probabilities, 0.0)
    ranks = torch.multinomial(nucleus, 1, generator=sampler)
    return tokens.gather(1, ranks)[:, 0].to(logits.device)


def load_reasoner(folder: Path, device: torch.device, precision: str) -> Reasoner:
    """Loads a chat model or a planted reasoner.

    The precision `auto` takes bf16 on a GPU that has it. Planted reasoners are small, and always stay in fp32.
    """
    style_file = folder / _STYLE_FILE
    if style_file.exists():  # only a planted reasoner has one
        style = Style(**json.loads(style_file.read_bytes()))
        use_bf16 = False
    else:
        style = None
        use_bf16 = precision == "bf16" or (precision == "auto" and device.type == "cuda" and has_bf16(device))

    model, tokenizer = load_causal(locate(folder), torch.bfloat16 if use_bf16 else torch.float32)
    if not tokenizer.chat_template:
        raise PlantedError(f"{folder} has no chat template. Give an instruction-tuned model.")
    return Reasoner(model, tokenizer, style).to(device).eval()
