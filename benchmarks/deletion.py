"""Deletion curves on a real model, whose evidence nobody planted and which is often spread over the text.

python benchmarks/deletion.py data/sst2/validation.parquet
"""

import sys

import numpy as np
import pandas as pd

from planted.data.rows import Row
from planted.methods.passes import Task, masked_passes
from planted.methods.run import Explainer
from planted.metrics.faithfulness import count_of, ranks
from planted.metrics.intervals import estimate_columns
from planted.metrics.score_warnings import MIN_ACCOUNTED
from planted.models.subjects.load import load_classifier

MODEL, TEXTS = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", 40
METHODS = ["sieve", "lime-erase-100", "ig-mask-32-logit", "occlusion-erase-logit", "grad-l2-logit", "random"]
SHARES = (0.05, 0.1, 0.2, 0.35, 0.5)


def main(file: str) -> None:
    model, texts = load_classifier(MODEL), pd.read_parquet(file).sentence.sample(TEXTS, random_state=0)
    task = Task.of(model, [Row((text.strip(),)) for text in texts], 0, level="word")
    found = Explainer(model, METHODS, 0, "auto").saliences(task)[0]
    task.subject, curves = model, {}
    for name in METHODS:
        masks = []
        for at, (example, each) in enumerate(zip(task.examples, found[name], strict=True)):
            places = ranks(example.gather(each.scores), task.rng(at, "ties").random(example.size))
            masks.append(np.array([places >= count_of(share, example.size) for share in SHARES]))
        logits = masked_passes(task, masks, "erase")
        curves[name] = np.array([task.value(each, at, "prob") for at, each in enumerate(logits)])
    print(f"| Method | Passes | {' | '.join(f'{share:.0%}' for share in SHARES)} | Mean, less that of sieve |")
    for name, curve in curves.items():
        [gap] = estimate_columns([(curve - curves["sieve"]).mean(axis=1, keepdims=True)])
        cells = [f"{np.mean([each.passes for each in found[name]]):.0f}", *(f"{at:.2f}" for at in curve.mean(axis=0))]
        print(f"| {name} | {' | '.join(cells)} | {gap.value:+.2f} ({gap.low:.2f} to {gap.high:.2f}) |")
    thin = [each.accounted is not None and each.accounted < MIN_ACCOUNTED for each in found["sieve"]]
    print(f"sieve says 'spread thin' of {np.mean(thin):.0%} of the texts.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
