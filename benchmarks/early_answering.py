"""Times early answering beside a plain loop over `generate`, and checks that both give the same answers.

python benchmarks/early_answering.py RESULTS/reports/NAME [--model FOLDER]    # after a reasoning experiment
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import torch

from planted.store.files import Artifact
from planted.studies.reasoning.chains import to_chains
from planted.studies.reasoning.metrics.interventions import before, positions
from planted.studies.reasoning.reasoner import LINE, Edit, Reasoner, load_reasoner


def one_at_a_time(model: Reasoner, edits: list[Edit]) -> list[list[str | None]]:
    """It stops where `close` does, and has the key-value cache within each call."""

    def answer(prompt: str, chain: str) -> str | None:
        ids = torch.tensor(model.ids([model.head(prompt) + chain + model.closing(chain)]))

        def text(made: torch.Tensor) -> str:
            return model.tokenizer.decode(made[0, ids.shape[1] :], skip_special_tokens=True)

        def line_ended(made: torch.Tensor, scores: object) -> torch.Tensor:
            return torch.tensor([bool(LINE.search(text(made)))])

        options = {"max_new_tokens": 24, "do_sample": False, "pad_token_id": model.tokenizer.eos_token_id}
        made = model.model.generate(ids, attention_mask=torch.ones_like(ids), stopping_criteria=[line_ended], **options)
        finished = line_ended(made, None) or made[0, -1] == model.tokenizer.eos_token_id
        return next(iter(LINE.findall(text(made) + "\n")), "").strip() if finished else None

    return [[answer(*variant) for variant in edit.variants] for edit in edits]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--model", type=Path, help="the chat model's folder; a planted reasoner is found by itself")
    parser.add_argument("--chains", type=int, default=100)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    results, run = options.report.parents[1], json.loads((options.report / "manifest.json").read_text())["runs"][0]
    model = load_reasoner(options.model or results / run["checkpoint"], torch.device("cpu"), "fp32")
    chains = [chain for chain in to_chains(Artifact(results / run["chains"])) if chain.text][: options.chains]
    model.system = chains[0].writer  # of hidden reasoners, the first answers for all
    edits = [
        Edit(each.prompt, each.text, [(each.prompt, before(each, step)) for step in positions(each)]) for each in chains
    ]

    seconds, answers = {}, {}
    for name, call in ("loop", lambda: one_at_a_time(model, edits)), ("planted", lambda: model.close(edits)):
        times = []
        for _ in range(options.runs):
            started = time.perf_counter()
            answers[name] = [answer for own in call() for answer in own]
            times.append(time.perf_counter() - started)
        seconds[name] = statistics.median(times)
    equal = sum(first == second for first, second in zip(*answers.values(), strict=True))
    print(f"{len(chains)} chains, {torch.get_num_threads()} threads, medians of {options.runs} run(s)")
    print(
        f"loop {seconds['loop']:.2f} s, planted {seconds['planted']:.2f} s: {seconds['loop'] / seconds['planted']:.1f}x"
    )
    print(f"{equal} of {len(answers['loop'])} answers are the same")


if __name__ == "__main__":
    main()
