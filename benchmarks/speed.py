"""Times `planted.explain` beside Captum, and prints Markdown tables. Run it on an idle machine."""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import peer
import torch
from workloads import GRID, MODELS, Case, load, matmul_rates, sized_case, texts

from planted import explain
from planted.methods.precision_policy import spearman
from planted.store.files import record_of

Scores = dict[tuple[str, int], np.ndarray]


class Result(NamedTuple):
    seconds: float
    megabytes: float
    scores: Scores
    precision: str


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    value = call()
    return time.perf_counter() - started, value


def run_planted(case: Case, precision: str) -> Callable[[], tuple[Scores, str]]:
    """Each call wraps the model, checks it and tokenises. All of that is timed."""
    model = load(case.model, case.device)
    explain(model, "warm up", ["ig-zero-2-logit"], precision, device=case.device)

    def call() -> tuple[Scores, str]:
        table = explain(model, case.texts, case.methods, precision, device=case.device)
        scores = {(row["method"], row["example_id"]): np.array(row["scores"][1:-1]) for row in table.to_pylist()}
        return scores, record_of(table)["precision"]

    return call


def run_captum(case: Case, precision: str) -> Callable[[], tuple[Scores, str]]:
    """Tuning the batch size is not timed."""
    model, tokenizer = load(case.model, case.device)
    model.requires_grad_(False).to(torch.bfloat16 if precision == "bf16" else torch.float32)
    peer.attribute(model, tokenizer, "warm up", "lime-unk-4", 4)
    trial = "lime-unk-{}" if case.methods[0].startswith("lime") else "ig-zero-{}-logit"
    sizes = [2, 4] if case.kind == "reviews" else [10, 25, 50]
    sizes += [4 * sizes[-1]] * (case.model == "BERT-tiny")
    if case.device == "cuda":
        sizes = [50, 100, 500, 1000]

    def cost(size: int) -> float:
        return timed(lambda: peer.attribute(model, tokenizer, case.texts[0], trial.format(sizes[-1]), size))[0]

    size = min(sizes * 2, key=cost)  # the first call of a size may load a kernel
    if case.device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    work = list(product(case.methods, enumerate(case.texts)))
    return lambda: (
        {(name, at): peer.attribute(model, tokenizer, text, name, size) for name, (at, text) in work},
        precision,
    )


def _measure(tool: str, case: Case, precision: str, runs: int) -> Result:
    call = {"planted": run_planted, "Captum": run_captum}[tool](case, precision)
    times, values = zip(*(timed(call) for _ in range(runs)), strict=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    if case.device == "cuda":
        peak = torch.cuda.max_memory_allocated() / 2**20
    return Result(statistics.median(times), peak, *values[0])


def measure(tool: str, case: Case, precision: str, runs: int) -> Result:
    """In a process of its own, so that its peak memory is its own."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "captum.attr", "planted.api", "transformers.models.bert.modeling_bert"])
    with context.Pool(1) as pool:
        return pool.apply(_measure, (tool, case, precision, runs))


def agreement(first: Scores, second: Scores) -> float:
    """grad-mean is left out: behind a LayerNorm it is zero, and its order is rounding noise."""
    return float(np.mean([spearman(first[key], second[key]) for key in first if "grad-mean" not in key[0]]))


def compare(cases: list[Case], rates: dict[str, float], runs: int) -> None:
    rows = [("Captum", "fp32"), ("planted", "fp32"), *[("Captum", "bf16"), ("planted", "bf16")] * ("bf16" in rates)]
    print(
        "\n| Model | Texts | Method | Tool | Seconds | Speed | Peak MB | Spearman | Share of peak |\n"
        + "|---" * 9
        + "|"
    )
    for case in cases:
        results = [measure(tool, case, precision, runs) for tool, precision in rows]
        for (tool, _), result in zip(rows, results, strict=True):
            peak = max(rate for name, rate in rates.items() if name[:4] in result.precision)
            print(
                f"| {case} | {tool}, {result.precision} | {result.seconds:.2f} "
                f"| {results[0].seconds / result.seconds:.2f}x | {result.megabytes:.0f} "
                f"| {agreement(results[0].scores, result.scores):.3f} "
                f"| {case.flops() / result.seconds / peak:.0%} |",
                flush=True,
            )


def scaling(runs: int, device: str) -> None:
    print("\n| Model | Texts | Method | Seconds | Peak MB |\n" + "|---" * 5 + "|")
    for family, count in ("ig-mask-{}-logit", 20), ("lime-unk-{}", 40):
        for examples, steps in (25, count), (250, count), (25, 10 * count):
            case = Case("BERT-tiny", "sentences", texts("sentences")[:examples], (family.format(steps),), device)
            result = measure("planted", case, "fp32", runs)
            print(f"| {case} | {result.seconds:.2f} | {result.megabytes:.0f} |", flush=True)


def main() -> None:
    parts = ["methods", "grid", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seconds", type=float, default=2.5, help="the work in a case, in seconds at the fp32 peak")
    parser.add_argument("--runs", type=int, default=3, help="of each case; the median is printed")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()

    rates = matmul_rates(options.device)
    print(
        f"torch {torch.__version__}, {torch.get_num_threads()} threads, medians of {options.runs} run(s). GFLOP/s:",
        end=" ",
    )
    print("; ".join(f"{name} {rate / 1e9:.0f}" for name, rate in rates.items()))
    if "bf16" not in rates:
        print("This processor has no bf16 instructions, so nothing is timed in bf16.")
    flops = options.seconds * max(rate for name, rate in rates.items() if "fp32" in name)
    cases = []
    if "methods" in options.parts:
        settings = product(options.models, ("sentences", "reviews"), [("ig-mask-{}-logit", 100), ("lime-unk-{}", 1000)])
        cases += [sized_case(model, kind, *method, flops, options.device) for model, kind, method in settings]
    if "grid" in options.parts:  # 21,000 passes a text through Captum, so one short sentence has to do
        short = next(text for text in texts("sentences") if len(text.split()) == 10)
        cases.append(Case("MiniLM-L6", "sentences", (short,), GRID, options.device))
    if cases:
        compare(cases, rates, options.runs)
    if "scaling" in options.parts:
        scaling(options.runs, options.device)


if __name__ == "__main__":
    main()
