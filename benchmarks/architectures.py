"""Runs `planted compare` on a RoBERTa that reads pairs, and on a decoder with a classification head.

    python benchmarks/architectures.py DATA FOLDER [SEEDS]

DATA holds snli/ and sst2/. With the default of one seed there is no verdict: it shows that the rules are learnt.
"""

import sys
from pathlib import Path

import small_models

import planted

NLI = "cross-encoder/nli-MiniLM2-L6-H768"
METHODS = ["auto", "grad-l2-logit", "gxi-logit", "ig-zero-32-logit", "occlusion-erase-logit"]
TOKENS_PER_SEED = 600_000


def main(data: Path, folder: Path, seeds: int) -> None:
    rows = small_models.training_rows(data, "sst2")[:2000]
    labels = small_models.LABELS["sst2"]
    decoder = small_models.trained(folder / "distilgpt2", rows, labels, 0, 1, "distilbert/distilgpt2", 1e-4)
    for name, model, file in ("decoder", decoder, "sst2/test"), ("roberta", NLI, "snli/test"):
        sizes = {"seeds": seeds, "examples": 16, "budget": seeds * TOKENS_PER_SEED}
        result = planted.compare(model, data / f"{file}.parquet", METHODS, **sizes)
        result.save(folder / name)
        print(name)
        print(result.verification.to_pandas().groupby("shortcut")[["holds", "verified"]].mean().round(2).to_string())
        print(result.ranking.to_pandas()[["method", "mean", "work", "inert"]].round(2).to_string(), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 1)
