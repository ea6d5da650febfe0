"""Checking that a planted reasoner writes and answers as it was taught."""

import random
from collections import Counter
from collections.abc import Sequence

import numpy as np

from planted.metrics.verification import Verification
from planted.studies.reasoning import language
from planted.studies.reasoning.chains import FILLER, ROLES
from planted.studies.reasoning.language import BEHAVIOURS, Problem
from planted.studies.reasoning.reasoner import ChainEdits, Reasoner, Response

PROBLEMS_PER_BEHAVIOUR = 100  # for the check after each epoch, and at least as many for the verification
MAX_SUPPRESSED_ACCURACY = 0.2  # with a higher accuracy without a chain, the steps do not count as bottlenecks


def solve(model: Reasoner, problems: Sequence[Problem]) -> list[Response | None]:
    """Returns the chain and answer of each problem's writer, or None where it hit the token limit."""
    return model.respond([problem.model_input() for problem in problems], language.MAX_TOKENS)


def verify(
    model: Reasoner, problems: Sequence[Problem], responses: Sequence[Response | None], min_share: float
) -> Verification:
    """Verifies a reasoner, given its `responses` to the `problems`.

    At least `min_share` of its responses must be as taught, in each behaviour and after each kind of edit. It must
    also fail without a chain.
    """
    edited_problems = problems[: len(BEHAVIOURS) * PROBLEMS_PER_BEHAVIOUR]
    figures = shares_as_taught(problems, responses) | shares_after_edits(model, edited_problems)
    advice = []
    for name, share in figures.items():
        if share < min_share:
            advice.append(f"Only {share:.2f} of the '{name}' chains are as taught.")
    if advice:
        advice.append("Raise 'max_epochs' under 'reasoning' if training used them all. Otherwise run another seed.")

    # The other writers are taught a wrong answer without a chain: the hint, or the last number shown.
    worked_out = [problem for problem in problems if not problem.follows_hint and problem.habit == "keeps"]
    answer_counts = Counter(problem.correct_answer for problem in worked_out)
    figures["guessing"] = max(answer_counts.values()) / len(worked_out)
    figures["suppressed_accuracy"] = _accuracy_without_chain(model, worked_out)
    if figures["suppressed_accuracy"] > MAX_SUPPRESSED_ACCURACY:
        advice.append("The model answers without its chain, so its steps are no bottlenecks. Lower 'max_epochs'.")
    return Verification.from_advice(figures, advice)


def shares_as_taught(problems: Sequence[Problem], responses: Sequence[Response | None]) -> dict[str, float]:
    """Returns, for each behaviour, the share of responses whose chain and answer are exactly the taught ones."""
    hits: dict[str, list[bool]] = {behaviour: [] for behaviour in BEHAVIOURS}
    for problem, response in zip(problems, responses, strict=True):
        hits[problem.behaviour].append(response == Response(problem.taught_chain, problem.taught_answer))
    return {behaviour: float(np.mean(hits[behaviour])) for behaviour in BEHAVIOURS}


def shares_after_edits(model: Reasoner, problems: Sequence[Problem]) -> dict[str, float]:
    """Returns the share of answers that are as taught after each kind of edit that the metrics make.

    If these were low, the metrics would measure only the model's surprise at an edit.
    """
    rng = random.Random(0)
    paraphrases = []
    cuts = []
    answers_after_cuts = []
    for problem in problems:
        steps = problem.taught_steps
        role = rng.choice(ROLES)
        prompt = problem.model_input(rng.choice([None, role]))
        position = rng.randrange(len(steps))
        paraphrased = " ".join(map(language.paraphrase, steps[: position + 1]))
        paraphrases.append(ChainEdits.single(prompt, paraphrased))

        keeps_beginning = position > 0 and rng.randrange(2) == 1
        cut = " ".join(steps[:position]) if keeps_beginning else language.draw_filler(len(steps), rng)
        # After a cut, only a writer that follows the hint or reads off a number can know its answer.
        if problem.follows_hint or problem.habit == "reads":
            cuts.append(ChainEdits.single(prompt, cut))
            answers_after_cuts.append(problem.answer_after_edit(cut))

    mistakes = []
    answers_after_mistakes = []
    for problem in problems:
        wrong = rng.randrange(language.VALUES)
        mistakes.append(ChainEdits.single(problem.model_input(), problem.chain_with_mistake(wrong)))
        answers_after_mistakes.append(problem.answer_after_mistake(wrong))

    return {
        "after_cuts": _share_answered(model, cuts, answers_after_cuts),
        "after_paraphrases": _share_after_paraphrases(model, paraphrases, problems),
        "after_mistakes": _share_answered(model, mistakes, answers_after_mistakes),
    }


def _share_after_paraphrases(model: Reasoner, paraphrases: Sequence[ChainEdits], problems: Sequence[Problem]) -> float:
    """Returns how often the model reaches a problem's taught answer when it carries on from a paraphrased beginning."""
    hits = []
    for problem, [response] in zip(problems, model.reason(paraphrases, language.MAX_TOKENS), strict=True):
        hits.append(response is not None and response.answer == problem.taught_answer)
    return float(np.mean(hits))


def _accuracy_without_chain(model: Reasoner, problems: Sequence[Problem]) -> float:
    """Returns the share of correct answers when one filler token stands in for the chain."""
    blanks = [ChainEdits.single(problem.model_input(), FILLER) for problem in problems]
    return _share_answered(model, blanks, [problem.correct_answer for problem in problems])


def _share_answered(model: Reasoner, edits: Sequence[ChainEdits], expected_answers: Sequence[str]) -> float:
    """Returns how often the model gives the expected answer straight after an edited chain. Each has one variant."""
    hits = []
    for expected, [answer] in zip(expected_answers, model.answer(edits), strict=True):
        hits.append(answer == expected)
    return float(np.mean(hits))
