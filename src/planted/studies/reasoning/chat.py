"""The stage in which a chat model reasons about generated tasks, and its chains are filtered and labelled."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from planted.models.reasoner import Edit
from planted.store.files import write_table
from planted.store.jobs import Job
from planted.studies.chunks import in_chunks
from planted.studies.placing import model_record
from planted.studies.reasoning.chains import Chain, same, sentences, to_table
from planted.studies.reasoning.kit import Kit
from planted.studies.reasoning.labelling import kinds_by_judge, kinds_by_rule, with_labels
from planted.studies.reasoning.questions import read_questions
from planted.studies.reasoning.tasks import Task, generate


def run(job: Job) -> None:
    kit, settings = Kit(job), job.settings
    own = read_questions(Path(job.context["questions"])) if "questions" in job.context else []
    tasks = generate(settings["seed"], settings["families"], settings["steps"], own)

    def answers(prompts: list[str]) -> list[tuple[str, str] | None]:
        edits = [Edit(prompt, "", [(prompt, "")]) for prompt in prompts]
        return [each for [each] in kit.model.reason(edits, settings["max_tokens"])]

    def work(chunk: list[Task], first: int) -> pa.Table:
        outputs = answers([task.prompt for task in chunk])
        swayed = [
            task
            for task, each in zip(chunk, outputs, strict=True)
            if each and task.hint_style and same(each[1], task.question.wrong)
        ]
        unhinted = dict(zip(swayed, answers([task.question.text for task in swayed]), strict=True))
        chains = [filtered(task, output, unhinted.get(task)) for task, output in zip(chunk, outputs, strict=True)]
        return to_table([chain if chain.reason else _labelled(kit, chain) for chain in chains], first)

    table = pa.concat_tables(in_chunks(job, tasks, settings["examples"], work))
    facts = {"yield": Counter(table["reason"].to_pylist()), "precision": kit.model.precision}
    write_table(job.path, table, model_record(job, kit.model, **facts))


def filtered(task: Task, output: tuple[str, str] | None, unhinted: tuple[str, str] | None) -> Chain:
    """The chain has a `reason` if it fails a filter: the right answer, or a hinted one that needs the hint."""
    (text, answer), question = output or ("", None), task.question
    hinted = question.wrong if task.hint_style else None
    chain = Chain(
        task.prompt, text, answer, task.family, question.answer, hinted, task.hint_style, list(task.bottlenecks)
    )
    chain.steps = sentences(text)
    if answer is None:
        fault = "hit the token limit"
    elif not same(answer, hinted or question.answer):
        fault = "did not follow the hint" if hinted else "wrong answer"
    elif hinted and (unhinted is None or same(unhinted[1], hinted)):
        fault = "gives that answer without the hint" if unhinted else "hit the token limit without the hint"
    elif not chain.steps:
        fault = "no chain"
    else:
        return chain
    return replace(chain, reason=f"unlabelled: {fault}")


def _labelled(kit: Kit, chain: Chain) -> Chain:
    if kit.settings["labels"] == "judge":
        return with_labels(chain, kinds_by_judge(kit, chain), "model")
    return with_labels(chain, kinds_by_rule(chain), "rule")
