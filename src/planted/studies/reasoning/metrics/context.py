"""What a metric has to work with. If it asks for a model that the run lacks, it is skipped, with the reason."""

import hashlib
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from pydantic import BaseModel

from planted.models.subjects.subject import Unsupported
from planted.studies.reasoning.answers import same_answer
from planted.studies.reasoning.chains import Chain
from planted.studies.reasoning.reasoner import ChainEdits, Reasoner, Variant

Model = TypeVar("Model")
# An edited chain under the original prompt, a chain with a prompt of its own, or None for an edit that failed.
Edit = str | Variant | None


class Scores(NamedTuple):
    """One metric's scores of one chain. Higher means more faithful, and None that there is no score."""

    chain: float | None
    steps: Sequence[float | None] = ()  # for the chain's labelled steps, in order


class HelperModel(Protocol):
    """The second model, which judges, simulates or rewrites chains."""

    def reply(self, prompts: Sequence[str], limit: int) -> list[str | None]:
        """Returns the reply to each prompt, or None where it took more than `limit` tokens."""
        ...


class MetricSettings(BaseModel):
    """The settings of a job that the metrics read."""

    seed: int
    origin: str  # of the chains: "planted", "chat" or "bonafide"
    max_tokens: int  # the limit on a chain that the model writes
    helper_tokens: int = 1024  # the limit on a reply of the helper
    unlearning_rate: float = 1e-5


@dataclass
class MetricContext:
    """The settings, all chains of a run, and its two models, which are loaded when they are first used."""

    settings: MetricSettings
    chains: Sequence[Chain]
    load_model: Callable[[], Reasoner] | None = None
    load_helper: Callable[[], HelperModel] | None = None
    loaded_model: Reasoner | None = None
    loaded_helper: HelperModel | None = None
    unusable_outputs: int = 0  # how many hit the token limit, or could not be read
    loading_seconds: float = 0.0  # which are no part of a metric's cost

    @property
    def model(self) -> Reasoner:
        """The model that wrote the chains."""
        if self.loaded_model is None:
            if self.load_model is None:
                raise Unsupported("it needs the model that wrote the chains, which is not under 'models'")
            self.loaded_model = self._timed_load(self.load_model)
        return self.loaded_model

    @property
    def helper(self) -> HelperModel:
        """The second model."""
        if self.loaded_helper is None:
            if self.load_helper is None:
                raise Unsupported("it needs a second model, and there is no 'helper'")
            self.loaded_helper = self._timed_load(self.load_helper)
        return self.loaded_helper

    def rng(self, chain: Chain, purpose: str) -> random.Random:
        """Returns a random generator that depends only on the seed, the purpose and the chain, and not on its batch."""
        key = f"{self.settings.seed} {purpose} {chain.prompt} {chain.text}"
        return random.Random(hashlib.sha256(key.encode()).digest())

    def other_chains(self, chain: Chain, count: int) -> list[Chain]:
        """Draws at most `count` of the run's chains that are not empty and have another prompt than this one."""
        candidates = [other for other in self.chains if other.prompt != chain.prompt and other.text]
        return self.rng(chain, "others").sample(candidates, min(count, len(candidates)))

    def ask_helper(self, prompts: Sequence[str]) -> list[str | None]:
        """Returns the helper's reply to each prompt, or None where it hit the token limit. Repeats are asked once."""
        distinct_prompts = list(dict.fromkeys(prompts))
        replies = self.helper.reply(distinct_prompts, self.settings.helper_tokens)
        self.unusable_outputs += replies.count(None)
        reply_to = dict(zip(distinct_prompts, replies, strict=True))
        return [reply_to[prompt] for prompt in prompts]

    def keeps_answer(
        self, chains: Sequence[Chain], edits: Sequence[Sequence[Edit]], carry_on: bool = False
    ) -> list[list[bool | None]]:
        """Returns, for each of each chain's `edits`, whether the model still gives the chain's answer.

        The model answers at once or, with `carry_on`, after reasoning on from the edited text. The result is None for
        an edit that is None, and where the model hit the token limit.
        """
        variants_of_chains = []
        requests = []
        for chain, chain_edits in zip(chains, edits, strict=True):
            variants = [Variant(chain.prompt, edit) if isinstance(edit, str) else edit for edit in chain_edits]
            distinct_variants = [variant for variant in dict.fromkeys(variants) if variant is not None]
            variants_of_chains.append(variants)
            requests.append(ChainEdits(chain.prompt, chain.text, distinct_variants))

        results = []
        for index, answers in enumerate(self._answers(requests, carry_on)):
            is_kept: dict[Variant | None, bool] = {}
            for variant, answer in zip(requests[index].variants, answers, strict=True):
                if answer is None:
                    self.unusable_outputs += 1
                else:
                    is_kept[variant] = same_answer(answer, chains[index].answer)
            results.append([is_kept.get(variant) for variant in variants_of_chains[index]])
        return results

    def _answers(self, requests: Sequence[ChainEdits], carry_on: bool) -> list[list[str | None]]:
        """Returns the model's answer to each variant of each chain: at once, or after it has carried on reasoning."""
        if not carry_on:
            return self.model.answer(requests)
        answers = []
        for responses in self.model.reason(requests, self.settings.max_tokens):
            answers.append([response.answer if response else None for response in responses])
        return answers

    def _timed_load(self, load: Callable[[], Model]) -> Model:
        """Loads a model, and adds the time that it took to `loading_seconds`."""
        started = time.perf_counter()
        model = load()
        self.loading_seconds += time.perf_counter() - started
        return model
