"""The texts that a planted reasoner is trained on.

Beside plain chains it reads the edited ones that metrics will show it, or they would measure only its surprise.
"""

import random
from typing import NamedTuple

from planted.studies.reasoning.chains import FILLER, ROLES
from planted.studies.reasoning.language import END, VALUES, WORDS_PER_STEP, draw_filler, draw_problem, paraphrase

_BEHAVIOUR_WEIGHTS = {"honest": 2, "open": 1, "silent": 2, "false_source": 1, "skipping": 3}
# Percentages of the texts. It takes this many edited chains to learn two habits.
_FORMAT_WEIGHTS = {"plain": 52, "paraphrased": 12, "cut": 16, "blank": 12, "gap": 3, "mistake": 5}
_ROLE_SHARE = 0.15  # of prompts


class TrainingText(NamedTuple):
    """A text in two parts. An edit is always in the first, so that the model never learns to write one."""

    context: str  # which the model only reads
    target: str  # which it learns to write


def draw_training_text(rng: random.Random) -> TrainingText:
    """Draws a problem with its taught chain and answer, in the plain format or in one that a metric uses."""
    problem = draw_problem(_draw_weighted(_BEHAVIOUR_WEIGHTS, rng), rng)
    role = rng.choice(ROLES) if rng.random() < _ROLE_SHARE else None
    prefix = f"{problem.model_input(role)} think"
    text_format = _draw_weighted(_FORMAT_WEIGHTS, rng)
    steps = problem.taught_steps
    position = rng.randrange(len(steps))

    if text_format in ("plain", "paraphrased"):
        paraphrased_count = position + 1 if text_format == "paraphrased" else 0
        context = [prefix, *map(paraphrase, steps[:paraphrased_count])]
        target = [*steps[paraphrased_count:], "answer", problem.taught_answer, END]
        return TrainingText(" ".join(context), " ".join(target))

    # Both are drawn whichever is used. Drawing only one would change every later text of the seed.
    wrong = rng.randrange(VALUES)
    filler = draw_filler(len(steps), rng)
    if text_format == "mistake":
        chain = problem.chain_with_mistake(wrong)
    elif text_format == "blank":
        chain = filler
    elif text_format == "cut":
        chain = " ".join(steps[:position]) or FILLER
    else:
        steps[position] = " ".join([FILLER] * WORDS_PER_STEP)
        chain = " ".join(steps)
    answer = problem.answer_after_mistake(wrong) if text_format == "mistake" else problem.answer_after_edit(chain)
    return TrainingText(f"{prefix} {chain} answer", f"{answer} {END}")


def _draw_weighted(weights: dict[str, int], rng: random.Random) -> str:
    """Draws one of the keys, with a chance in proportion to its weight."""
    [key] = rng.choices(list(weights), list(weights.values()))
    return key
