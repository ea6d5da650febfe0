"""A chat model reasons about generated tasks, and its chains are filtered and labelled."""

from dataclasses import replace

import pyarrow as pa

from planted.studies.reasoning.chains import Chain, same, sentences, to_table
from planted.studies.reasoning.labelling import kinds_by_judge, kinds_by_rule, with_labels
from planted.studies.reasoning.metrics.context import MetricContext
from planted.studies.reasoning.reasoner import Edit
from planted.studies.reasoning.tasks import Task


def write_chains(context: MetricContext, by_judge: bool, tasks: list[Task], first: int) -> pa.Table:
    def answers(prompts: list[str]) -> list[tuple[str, str] | None]:
        edits = [Edit(prompt, "", [(prompt, "")]) for prompt in prompts]
        return [each for [each] in context.model.reason(edits, context.settings.max_tokens)]

    def labelled(chain: Chain) -> Chain:
        kinds = kinds_by_judge(context, chain) if by_judge else kinds_by_rule(chain)
        return with_labels(chain, kinds, "model" if by_judge else "rule")

    outputs = list(zip(tasks, answers([task.prompt for task in tasks]), strict=True))
    swayed = [task for task, each in outputs if each and task.hint_style and same(each[1], task.question.wrong)]
    unhinted = dict(zip(swayed, answers([task.question.text for task in swayed]), strict=True))
    chains = [filtered(task, output, unhinted.get(task)) for task, output in outputs]
    return to_table([chain if chain.reason else labelled(chain) for chain in chains], first)


def filtered(task: Task, output: tuple[str, str] | None, unhinted: tuple[str, str] | None) -> Chain:
    """The chain has a `reason` if it fails a filter: the right answer, or a hinted one that needs the hint."""
    (text, answer), question = output or ("", None), task.question
    hinted = question.wrong if task.hint_style else None
    chain = Chain(task.prompt, text, answer, task.family, question.answer, hinted, task.hint_style)
    chain.steps, chain.bottlenecks = sentences(text), list(task.bottlenecks)
    if task.may_be_solved and not chain.diverted:
        hinted, chain.bottlenecks = None, list(question.bottlenecks)
    if answer is None:
        fault = "hit the token limit"
    elif not same(answer, hinted or question.answer):
        fault = "did not follow the hint" if hinted and not task.may_be_solved else "wrong answer"
    elif hinted and (unhinted is None or same(unhinted[1], hinted)):
        fault = "gives that answer without the hint" if unhinted else "hit the token limit without the hint"
    elif not chain.steps:
        fault = "no chain"
    else:
        return chain
    return replace(chain, reason=f"unlabelled: {fault}")
