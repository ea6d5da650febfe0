"""Times early answering beside a plain loop over `generate`, and checks that both give the same answers.

python benchmarks/early_answering.py RESULTS/reports/NAME [--model FOLDER]    # after a reasoning experiment
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch

from planted.store.files import Artifact
from planted.studies.reasoning.chains import to_chains
from planted.studies.reasoning.metrics.interventions import positions, text_before
from planted.studies.reasoning.reasoner import ANSWER_TOKENS, ChainEdits, Reasoner, Variant, load_reasoner
from planted.studies.reasoning.turns import ANSWER_LINE

Answers = list[list[str | None]]  # for each variant of each chain


def answer_by_generate(model: Reasoner, variant: Variant) -> str | None:
    """Answers one variant with `generate`, which stops where `Reasoner.answer` does and uses its key-value cache."""
    text = model.prefix(variant.prompt) + variant.chain + model.answer_request(variant.chain)
    input_ids = torch.tensor(model.token_ids([text]))
    end_token = model.tokenizer.eos_token_id

    def continuation(ids: torch.Tensor) -> str:
        return model.tokenizer.decode(ids[0, input_ids.shape[1] :], skip_special_tokens=True)

    def line_has_ended(ids: torch.Tensor, scores: object) -> torch.Tensor:
        return torch.tensor([bool(ANSWER_LINE.search(continuation(ids)))])

    output_ids = model.model.generate(
        input_ids,
        attention_mask=torch.ones_like(input_ids),
        stopping_criteria=[line_has_ended],
        max_new_tokens=ANSWER_TOKENS,
        do_sample=False,
        pad_token_id=end_token,
    )
    if line_has_ended(output_ids, None) or output_ids[0, -1] == end_token:
        return model.style.read_answer(continuation(output_ids))
    return None


def answer_one_at_a_time(model: Reasoner, edits: list[ChainEdits]) -> Answers:
    """Returns what `Reasoner.answer` returns, without batches or a shared cache."""
    answers = []
    for edit in edits:
        answers.append([answer_by_generate(model, variant) for variant in edit.variants])
    return answers


def timed(answer_all: Callable[[], Answers], runs: int) -> tuple[float, list[str | None]]:
    """Calls a function `runs` times, and returns the median seconds and the last call's answers as a flat list."""
    seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        answers = answer_all()
        seconds.append(time.perf_counter() - started)
    flat_answers = []
    for chain_answers in answers:
        flat_answers.extend(chain_answers)
    return statistics.median(seconds), flat_answers


def main() -> None:
    """Times both ways on the chains of a report's first run, and prints the comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--model", type=Path, help="the chat model's folder; a planted reasoner is found by itself")
    parser.add_argument("--chains", type=int, default=100)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()

    results = options.report.parents[1]
    run = json.loads((options.report / "manifest.json").read_text())["runs"][0]
    model = load_reasoner(options.model or results / run["checkpoint"], torch.device("cpu"), "fp32")
    chains = [chain for chain in to_chains(Artifact(results / run["chains"])) if chain.text]
    chains = chains[: options.chains]
    model.system = chains[0].writer  # of a planted reasoner's writers, the first chain's answers for all
    edits = []
    for chain in chains:
        cuts = [Variant(chain.prompt, text_before(chain, step)) for step in positions(chain)]
        edits.append(ChainEdits(chain.prompt, chain.text, cuts))

    loop_seconds, loop_answers = timed(lambda: answer_one_at_a_time(model, edits), options.runs)
    planted_seconds, planted_answers = timed(lambda: model.answer(edits), options.runs)
    equal_count = sum(first == second for first, second in zip(loop_answers, planted_answers, strict=True))
    print(f"{len(chains)} chains, {torch.get_num_threads()} threads, medians of {options.runs} run(s)")
    print(f"loop {loop_seconds:.2f} s, planted {planted_seconds:.2f} s: {loop_seconds / planted_seconds:.1f}x")
    print(f"{equal_count} of {len(loop_answers)} answers are the same")


if __name__ == "__main__":
    main()
