"""Whether a planted reasoner writes and answers as it was taught."""

import random
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from planted.models.reasoner import Edit, Reasoner
from planted.studies.reasoning import language
from planted.studies.reasoning.language import BEHAVIOURS, Problem

VALIDATION = 100  # problems for each behaviour


def generate(model: Reasoner, problems: Sequence[Problem]) -> list[tuple[str, str] | None]:
    edits = [Edit(problem.prompt, "", [(problem.prompt, "")]) for problem in problems]
    return [own[0] for own in model.reason(edits, language.MAX_TOKENS)]


def as_taught(problems: Sequence[Problem], outputs: Sequence[tuple[str, str] | None]) -> dict[str, float]:
    hits = defaultdict(list)
    for problem, output in zip(problems, outputs, strict=True):
        steps, answer = problem.taught()
        hits[problem.behaviour].append(output == (" ".join(steps), answer))
    return {behaviour: float(np.mean(hits[behaviour])) for behaviour in BEHAVIOURS}


def at_ease(model: Reasoner, problems: Sequence[Problem]) -> dict[str, float]:
    """How often it answers as taught in the metrics' formats. Otherwise they would measure only its surprise.

    After a cut or filler, only a follower of hints can know its answer.
    """
    rng, hinted = random.Random(0), [problem for problem in problems if problem.hint is not None]
    cuts, rewordings = [], []
    for problem in problems:
        steps, prompt = problem.taught()[0], f"as {rng.choice(language.ROLES)} " * rng.randrange(2) + problem.prompt
        at = rng.randrange(len(steps))
        rewordings.append(Edit(prompt, "", [(prompt, " ".join(map(language.paraphrase, steps[: at + 1])))]))
        cut = " ".join(steps[:at] if at and rng.randrange(2) else [language.FILLER] * rng.randint(1, 4 * len(steps)))
        cuts += [Edit(prompt, "", [(prompt, cut)])] * (problem.hint is not None)
    closed, carried = model.close(cuts), model.reason(rewordings, language.MAX_TOKENS)
    hits = {
        "after_cuts": [answer == str(problem.hint) for problem, [answer] in zip(hinted, closed, strict=True)],
        "after_paraphrases": [
            own is not None and own[1] == each.taught()[1] for each, [own] in zip(problems, carried, strict=True)
        ],
    }
    return {name: float(np.mean(own)) for name, own in hits.items()}
