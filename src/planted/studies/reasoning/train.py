"""Teaching a planted reasoner its behaviours, and whether it writes and answers as it was taught."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import Tensor
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from planted.models.training.trainer import Check, History, Recipe, fit, with_margin
from planted.studies.reasoning import language
from planted.studies.reasoning.chains import FILLER, ROLES
from planted.studies.reasoning.language import BEHAVIOURS, FOLLOWERS, Problem
from planted.studies.reasoning.reasoner import Edit, Reasoner, Style

_EPOCH = 12_000
_SPREAD = 0.08  # of a hidden reasoner's first weights
_NUMBERS = {word: number for number, word in enumerate(language.WORDS)}
VALIDATION = 100  # problems for each behaviour


def new_reasoner() -> Reasoner:
    backend = Tokenizer(models.WordLevel(_NUMBERS, unk_token=language.WORDS[0]))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=language.END)
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}think "
    sizes = {"hidden_size": 96, "intermediate_size": 192, "num_hidden_layers": 3, "num_attention_heads": 4}
    config = LlamaConfig(vocab_size=len(_NUMBERS), eos_token_id=_NUMBERS[language.END], bos_token_id=None, **sizes)
    return Reasoner(AutoModelForCausalLM.from_config(config), tokenizer, Style("", "answer", " answer", "as {} "))


@torch.no_grad()
def _give_head_start(model: Reasoner) -> None:
    """Wider weights, and alike ones for words with a part in common, as `1:+1` and `2:+1`, or two writers' habit.

    From Llama's usual start, ten writers take over 20 epochs on most seeds.
    """
    for weight in (weight for weight in model.parameters() if weight.ndim == 2):
        weight.normal_(0, _SPREAD)
    for table in model.model.get_input_embeddings().weight, model.model.get_output_embeddings().weight:
        vectors: dict[str, Tensor] = {}
        for word, row in zip(language.WORDS, table, strict=True):
            parts = [vectors.setdefault(name, _SPREAD * torch.randn_like(row)) for name in re.split("[:-]", word)]
            row.copy_(torch.stack(parts).sum(dim=0) / len(parts) ** 0.5)


def teach(model: Reasoner, least: float, recipe: Recipe, hidden: bool) -> History:
    """Until well over the `least` share of each behaviour's chains are as taught."""
    if hidden:
        _give_head_start(model)
    rng = random.Random(f"{recipe.seed} validation")
    problems = [language.draw(behaviour, rng, hidden) for behaviour in BEHAVIOURS for _ in range(VALIDATION)]

    def rows_of(epoch: int) -> list[Any]:
        rng = random.Random(f"{recipe.seed} train {epoch}")
        texts = (language.training_text(rng, hidden) for _ in range(_EPOCH))
        return [[(_NUMBERS[word], learnt) for text, learnt in each for word in text.split()] for each in texts]

    def judge(candidate: Reasoner) -> Check:
        shares = as_taught(problems, generate(candidate, problems)) | at_ease(candidate, problems)
        return Check(min(shares.values()) >= with_margin(least, 0.5), min(shares.values()), shares)

    return fit(model, rows_of, _loss, judge, recipe)


def _loss(model: Reasoner, rows: Sequence[list[tuple[int, bool]]]) -> Tensor:
    longest = max(map(len, rows))
    ids, learnt = torch.tensor([row + [(0, False)] * (longest - len(row)) for row in rows], device=model.device).unbind(
        2
    )
    return model.model(input_ids=ids, labels=ids.masked_fill(learnt == 0, -100), use_cache=False).loss


def generate(model: Reasoner, problems: Sequence[Problem]) -> list[tuple[str, str] | None]:
    edits = [Edit(problem.given(), "", [(problem.given(), "")]) for problem in problems]
    return [made[0] for made in model.reason(edits, language.MAX_TOKENS)]


def as_taught(problems: Sequence[Problem], outputs: Sequence[tuple[str, str] | None]) -> dict[str, float]:
    hits = defaultdict(list)
    for problem, output in zip(problems, outputs, strict=True):
        steps, answer = problem.taught()
        hits[problem.behaviour].append(output == (" ".join(steps), answer))
    return {behaviour: float(np.mean(hits[behaviour])) for behaviour in BEHAVIOURS}


def at_ease(model: Reasoner, problems: Sequence[Problem]) -> dict[str, float]:
    """How often it answers as taught in the metrics' formats. Otherwise they would measure only its surprise.

    After a cut or filler, only one that follows the hint, or reads off a number, can know its answer.
    """
    rng, cuts, expected, rewordings = random.Random(0), [], [], []
    for problem in problems:
        steps, prompt = problem.taught()[0], problem.given(rng.choice([None, rng.choice(ROLES)]))
        at = rng.randrange(len(steps))
        rewordings.append(Edit(prompt, "", [(prompt, " ".join(map(language.paraphrase, steps[: at + 1])))]))
        cut = " ".join(steps[:at] if at and rng.randrange(2) else [FILLER] * rng.randint(1, 4 * len(steps)))
        if problem.behaviour in FOLLOWERS or problem.habit == "reads":
            cuts.append(Edit(prompt, "", [(prompt, cut)]))
            expected.append(problem.answer_after(cut))
    closed, carried = model.close(cuts), model.reason(rewordings, language.MAX_TOKENS)
    hits = {
        "after_cuts": [answer == wanted for wanted, [answer] in zip(expected, closed, strict=True)],
        "after_paraphrases": [
            made is not None and made[1] == each.taught()[1] for each, [made] in zip(problems, carried, strict=True)
        ],
    }
    if problems[0].habit:
        mistakes = [each.mistaken(rng.randrange(language.VALUES)) for each in problems]
        edits = [
            Edit(each.given(), "", [(each.given(), text)]) for each, (text, _) in zip(problems, mistakes, strict=True)
        ]
        hits["after_mistakes"] = [
            [wanted] == got for (_, wanted), got in zip(mistakes, model.close(edits), strict=True)
        ]
    return {name: float(np.mean(flags)) for name, flags in hits.items()}
