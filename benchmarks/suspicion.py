"""Judges `suspicion` against the words that Wang and Culotta (2020) labelled spurious or genuine.

    python benchmarks/suspicion.py DATA [--seed N]

DATA holds spurious/. The audit is given the words, and never their labels.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import planted


def aucs(rows: pd.DataFrame, words: pd.DataFrame, seed: int) -> dict[str, float]:
    """Audits a logistic regression of the rows, and returns the AUC of each way to rank its words."""
    model = make_pipeline(CountVectorizer(binary=True), LogisticRegression(max_iter=500)).fit(rows.text, rows.label)
    result = planted.audit(model, rows, {"judged": words.word.tolist()}, only=True, seed=seed)
    findings = result.findings.to_pandas().set_index("cue").loc[words.word]
    return {
        "suspicion": roc_auc_score(words.spurious, findings.suspicion),
        "a small effect": roc_auc_score(words.spurious, -findings.effect),
        "effect times rows": roc_auc_score(words.spurious, findings.effect * findings.rows),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    labelled = pd.read_csv(options.data / "spurious/words.csv", keep_default_na=False)
    by_corpus = {}
    for corpus, words in labelled.groupby("corpus"):
        rows = pd.read_parquet(options.data / f"spurious/{corpus}.parquet")
        by_corpus[corpus] = aucs(rows, words, options.seed)
    table = pd.DataFrame(by_corpus)
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())


if __name__ == "__main__":
    main()
