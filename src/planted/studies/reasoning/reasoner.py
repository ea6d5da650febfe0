"""A causal language model that reasons and then answers, and whose reasoning can be written for it."""

import json
import re
from collections.abc import Callable, Sequence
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

_SETTINGS = "reasoner.json"
_ANSWER_TOKENS = 24
LINE = re.compile(r"([^\n]*[^\W_][^\n]*)\n")  # one with a letter or digit: not a bare $$
_STRING = re.compile(r'(.*?)(?:(?<!\\)"|\n)')  # the rest of a JSON string
_ANNOUNCES_ANSWER = r"(?i)(?:\b(?:so|thus|therefore),? )?(?:\bthe )?final answer\W{0,3}(?::|\bis\b)"
_JSON_ANSWER, _JSON_CLOSING = r'(?:```(?:json)?\s*)?\{\s*"final_answer"', '\n{"final_answer": "'
_TOP_P = 0.95
_TEMPERATURE = 0.6


class Style(NamedTuple):
    """How a model's turn is laid out."""

    instruction: str = "\n\nThink step by step, and end with 'Final answer:' and the answer alone."
    marker: str = _ANNOUNCES_ANSWER  # a chain ends at this pattern
    closing: str = "\nFinal answer:"  # after a chain, it asks for the answer at once
    role: str = "You are a {}. "


class Edit(NamedTuple):
    """Variants of one chain. Each is a prompt with the reasoning that is written for the model."""

    prompt: str
    chain: str
    variants: Sequence[tuple[str, str]]


class Reasoner(Network):
    def __init__(self, model: Any, tokenizer: Any, style: Style | None = None) -> None:
        super().__init__()
        self.model, self.tokenizer, self.architecture, self.labels = model, tokenizer, model.config.model_type, []
        self.system: str | None = None
        self._thinks = not style and "<think>" in self._turn("")[-20:]
        may_think = self._thinks or "</think>" in tokenizer.get_vocab()
        self.style = style or (Style(marker=f"{_ANNOUNCES_ANSWER}|</think>") if may_think else Style())
        self.precision = "bf16" if model.dtype == torch.bfloat16 else "fp32"
        ends = np.ravel([model.generation_config.eos_token_id or []]).tolist()
        self._ends = {*ends, tokenizer.eos_token_id}
        self._heads: dict[tuple[str | None, str], str] = {}
        self.token_budget = 8192  # most of them are cached, and cost little

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        (folder / _SETTINGS).write_text(json.dumps(self.style._asdict()))

    def instruct(self, system: str) -> None:
        """The system prompt takes the place of our own instruction."""
        self.system, self.style = system, self.style._replace(instruction="")
        if "final_answer" in system:
            self.style = self.style._replace(marker=rf"{self.style.marker}|{_JSON_ANSWER}", closing=_JSON_CLOSING)

    def training_examples(self, rows: Sequence[Any]) -> list[Any]:
        return sorted(rows, key=len)

    def head(self, prompt: str) -> str:
        """All that comes before the chain."""
        if (key := (self.system, prompt)) not in self._heads:
            if len(self._heads) > 1000:
                self._heads.clear()
            self._heads[key] = self._turn(prompt + self.style.instruction)
        return self._heads[key]

    def ids(self, texts: Sequence[str]) -> list[Ids]:
        return self.tokenizer(list(texts), add_special_tokens=False)["input_ids"] if texts else []

    def close(self, edits: Sequence[Edit]) -> list[list[str | None]]:
        """The answer that each variant leads to at once. None stands for one that hit the token limit."""
        end = _STRING if self.style.closing == _JSON_CLOSING else LINE
        found = self._continue(edits, self.closing, _ANSWER_TOKENS, end.search)
        return [[text and next(iter(end.findall(text + "\n")), "").strip() for text in group] for group in found]

    def closing(self, chain: str) -> str:
        """What asks for the answer after this chain. It first ends the chain's thinking block, if it is in one."""
        return "\n</think>\n" * (self._thinks or "<think>" in chain) + self.style.closing

    def reason(
        self, edits: Sequence[Edit], limit: int, sampler: torch.Generator | None = None
    ) -> list[list[tuple[str, str] | None]]:
        """Each variant's chain when the model carries on with it, and its answer. None: it hit the token limit."""
        found = self._continue(edits, lambda chain: "", limit, re.compile(self.style.marker).search, sampler)
        written = [
            [
                None if text is None else (prompt, self._join(start, text))
                for (prompt, start), text in zip(edit.variants, group, strict=True)
            ]
            for edit, group in zip(edits, found, strict=True)
        ]
        finished = [
            edit._replace(variants=list(filter(None, group))) for edit, group in zip(edits, written, strict=True)
        ]
        answers = (answer for group in self.close(finished) for answer in group)
        return [
            [(each[1], answer) if each and (answer := next(answers)) is not None else None for each in group]
            for group in written
        ]

    def reply(self, prompts: Sequence[str], limit: int) -> list[str | None]:
        """Plain chat, for a model that helps a metric."""
        groups = [(ids, [ids]) for ids in self.ids([self._turn(prompt) for prompt in prompts])]
        return [
            text and text.rpartition("</think>")[2].strip()
            for [text] in self._decode(groups, limit, lambda text: False)
        ]

    def log_probs(self, contexts: Sequence[Ids], target: Ids) -> Tensor:
        """(context, target token, vocabulary), with the target forced after each context."""
        longest = max(map(len, contexts)) + len(target)
        ids = torch.tensor([(context + target + [0] * longest)[:longest] for context in contexts], device=self.device)
        places = torch.tensor([len(context) - 1 for context in contexts])[:, None] + torch.arange(len(target))
        cached, cache = common_start(self.model, ids[:, : places.min()])
        logits = self.model(
            input_ids=ids[:, cached:], cache=cache, use_cache=bool(cached)
        ).logits  # never reads padding
        return logits[torch.arange(len(ids))[:, None], places - cached].float().log_softmax(dim=-1)

    def _turn(self, content: str) -> str:
        messages = [{"role": "system", "content": self.system}] if self.system else []
        messages += [{"role": "user", "content": content}]
        return render_chat(self.tokenizer, messages)

    def _join(self, start: str, text: str) -> str:
        # A word-level tokenizer's text has no space of its own before it.
        gap = " " * (bool(start) and self.tokenizer.backend_tokenizer.decoder is None)
        return (start + gap + re.split(self.style.marker, text)[0]).rstrip(" \n*#")

    def _continue(
        self,
        edits: Sequence[Edit],
        ending: Callable[[str], str],
        limit: int,
        stops: Callable[[str], object],
        sampler: torch.Generator | None = None,
    ) -> list[list[str | None]]:
        groups = []
        for edit in edits:
            texts = [self.head(prompt) + chain + ending(chain) for prompt, chain in edit.variants]
            trunk, *branches = self.ids([self.head(edit.prompt) + edit.chain, *texts])
            groups.append((trunk, branches))
        return self._decode(groups, limit, stops, sampler)

    def _decode(
        self,
        groups: Sequence[tuple[Any, Sequence[Ids]]],
        limit: int,
        stops: Callable[[str], object],
        sampler: torch.Generator | None = None,
    ) -> list[list[str | None]]:
        def ends(made: Ids) -> bool:
            return made[-1] in self._ends or bool(stops(self._text(made[-_ANSWER_TOKENS:])))

        room = getattr(self.model.config, "max_position_embeddings", 2**31) - limit
        # A branch without room to finish counts as one that hit the limit.
        found: list[list[str | None]] = [[None] * len(branches) for _, branches in groups]
        places = [
            (at, place) for at, (_, group) in enumerate(groups) for place, each in enumerate(group) if len(each) <= room
        ]
        longest = [min(max(map(len, branches), default=0), room) for _, branches in groups]

        def run(indices: np.ndarray) -> None:
            batch: dict[int, list[Ids]] = {}
            chosen = [places[index] for index in indices]
            for at, place in chosen:  # a group's branches have one length for the batcher, which keeps them in order
                batch.setdefault(at, []).append(groups[at][1][place])
            made = decode(
                self.model, [(groups[at][0], group) for at, group in batch.items()], limit, ends, _chooser(sampler)
            )
            for (at, place), tokens in zip(chosen, made, strict=True):
                found[at][place] = None if tokens is None else self._text(tokens)

        run_packed(self.eval(), [longest[at] + limit for at, _ in places], run)
        return found

    def _text(self, tokens: Ids) -> str:
        return self.tokenizer.backend_tokenizer.decode([token for token in tokens if token not in self._ends], False)


def _chooser(sampler: torch.Generator | None) -> Callable[[Tensor], Tensor]:
    def sample(logits: Tensor) -> Tensor:
        probs, tokens = (logits.cpu() / _TEMPERATURE).softmax(dim=1).sort(dim=1, descending=True)
        drawn = torch.multinomial(probs * (probs.cumsum(dim=1) - probs < _TOP_P), 1, generator=sampler)
        return tokens.gather(1, drawn)[:, 0].to(logits.device)

    return sample if sampler else lambda logits: logits.argmax(dim=1)


def load_reasoner(folder: Path, device: torch.device, precision: str) -> Reasoner:
    """`auto` takes bf16 on a GPU that has it. Planted reasoners are small, and stay in fp32."""
    style = Style(**json.loads((folder / _SETTINGS).read_bytes())) if (folder / _SETTINGS).exists() else None
    lowered = not style and (
        precision == "bf16" or (precision == "auto" and device.type == "cuda" and has_bf16(device))
    )
    model, tokenizer = load_causal(locate(folder), torch.bfloat16 if lowered else torch.float32)
    if not tokenizer.chat_template:
        raise PlantedError(f"{folder} has no chat template. Give an instruction-tuned model.")
    return Reasoner(model, tokenizer, style).to(device).eval()
