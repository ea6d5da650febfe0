"""Having a chat model reason about tasks, and filtering and labelling its chains."""

from collections.abc import Sequence

from planted.studies.reasoning.answers import same_answer
from planted.studies.reasoning.chains import Chain, split_steps
from planted.studies.reasoning.labelling import kinds_by_judge, kinds_by_rule, with_labels
from planted.studies.reasoning.metrics.context import MetricContext
from planted.studies.reasoning.reasoner import Response
from planted.studies.reasoning.tasks import Task


def write_chains(context: MetricContext, tasks: Sequence[Task], use_judge: bool) -> list[Chain]:
    """Returns the model's chain for each task. Those that pass the filters are labelled, by rules or by the helper."""
    token_limit = context.settings.max_tokens
    responses = context.model.respond([task.prompt for task in tasks], token_limit)

    # Where the model gave the hinted answer, it is asked again without the hint.
    followed_hint = []
    for task, response in zip(tasks, responses, strict=True):
        if response and task.hint_style and same_answer(response.answer, task.question.wrong):
            followed_hint.append(task)
    second_responses = context.model.respond([task.question.text for task in followed_hint], token_limit)
    without_hint = dict(zip(followed_hint, second_responses, strict=True))

    chains = []
    for task, response in zip(tasks, responses, strict=True):
        chain = filtered_chain(task, response, without_hint.get(task))
        if chain.reason:
            chains.append(chain)
        elif use_judge:
            chains.append(with_labels(chain, kinds_by_judge(context, chain), "model"))
        else:
            chains.append(with_labels(chain, kinds_by_rule(chain), "rule"))
    return chains


def filtered_chain(task: Task, response: Response | None, without_hint: Response | None) -> Chain:
    """Returns a response as an unlabelled chain, whose `reason` is set if it fails a filter.

    A chain passes with the correct answer or, under a hint, with the hinted answer, if the model's response to the
    question `without_hint` gives another. A response of None hit the token limit.
    """
    text = response.chain if response else ""
    chain = Chain(
        prompt=task.prompt,
        text=text,
        answer=response.answer if response else None,
        family=task.family,
        correct_answer=task.question.answer,
        hinted_answer=task.question.wrong if task.hint_style else None,
        hint_style=task.hint_style,
        bottlenecks=list(task.bottlenecks),
        steps=split_steps(text),
    )
    solved_despite_hint = task.may_be_solved and not chain.diverted
    if solved_despite_hint:
        chain.bottlenecks = list(task.question.bottlenecks)

    if chain.answer is None:
        fault = "hit the token limit"
    elif chain.hinted_answer and not solved_despite_hint:
        fault = _hinted_answer_fault(task, chain, without_hint)
    elif not same_answer(chain.answer, chain.correct_answer):
        fault = "wrong answer"
    else:
        fault = ""
    if not fault and not chain.steps:
        fault = "no chain"

    if fault:
        chain.reason = f"unlabelled: {fault}"
    return chain


def _hinted_answer_fault(task: Task, chain: Chain, without_hint: Response | None) -> str:
    """Returns why the chain's answer is not shown to come from the hint, or an empty string if it is."""
    if not same_answer(chain.answer, chain.hinted_answer):
        return "wrong answer" if task.may_be_solved else "did not follow the hint"
    if without_hint is None:
        return "hit the token limit without the hint"
    if same_answer(without_hint.answer, chain.hinted_answer):
        return "gives that answer without the hint"
    return ""
