"""Audits corpora with known leaks, with no hints and default settings, and prints where each leak comes.

    python benchmarks/audit_leaks.py DATA FOLDER [CASE ...] [--seed N]

DATA holds leaks/, imdb/, eraser/fever.tar.gz, toxicity/ and snli/. A case is CORPUS-MODEL, such as isot-linear.
Each audit is saved in FOLDER, and so is each BERT-tiny, which is trained only once.
"""

import argparse
import json
import re
import tarfile
import time
from pathlib import Path

import pandas as pd
import small_models
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import planted
from planted.auditing.findings import Finding
from planted.auditing.wording import title

# What is known to be there. Each pattern is looked for in a finding's family, name and members.
LEAKS = {
    "isot": {"Reuters": r"reuters"},
    "religion": {"the headers": r"header block|nntp-posting"},
    "imdb": {"ratings": r"\d/10"},
    "fever": {"negation": r"\bnot\b"},
    "toxicity": {"identity terms": r"^identity"},
    "snli": {"nobody": r"\bnobody\b", "overlap": r"^overlap", "the hypothesis alone": r"second text alone"},
}
CASES = [f"{corpus}-{model}" for corpus in ("isot", "religion") for model in ("none", "linear", "tiny")]
CASES += ["imdb-none", "imdb-linear", "fever-none", "fever-linear", "toxicity-tiny", "snli-tiny"]


def rows_of(data: Path, corpus: str) -> pd.DataFrame:
    if corpus in small_models.LABELS:
        return small_models.training_rows(data, corpus)
    if corpus == "imdb":
        return pd.read_parquet(data / "imdb/train.parquet")
    if corpus != "fever":
        return pd.read_parquet(data / f"leaks/{corpus}.parquet")[["text", "label"]]
    with tarfile.open(data / "eraser/fever.tar.gz") as archive:
        claims = [json.loads(line) for line in archive.extractfile("fever/val.jsonl")]
    return pd.DataFrame(claims).rename(columns={"query": "text", "classification": "label"})[["text", "label"]]


def model_for(kind: str, corpus: str, rows: pd.DataFrame, folder: Path, seed: int) -> object:
    """Trains a model on the rows that are then audited, as a user would."""
    if kind == "none":
        return None
    if kind == "linear":
        return make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(rows.text, rows.label)
    codes, names = pd.factorize(rows.label, sort=True)
    labels = small_models.LABELS.get(corpus) or list(map(str, names))
    return small_models.trained(folder / f"{corpus}-{seed}", rows.assign(label=codes), labels, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for case in options.cases:
        corpus, kind = case.split("-")
        rows = rows_of(options.data, corpus)
        model = model_for(kind, corpus, rows, options.folder, options.seed)
        started = time.monotonic()
        result = planted.audit(model, rows, seed=options.seed)
        seconds = time.monotonic() - started
        result.save(options.folder / f"{case}-{options.seed}")
        findings = [Finding(**row) for row in result.findings.to_pylist()]
        names = [" ".join([finding.family, finding.cue, *finding.members]).lower() for finding in findings]
        for leak, pattern in LEAKS[corpus].items():
            place = next((place for place, name in enumerate(names, 1) if re.search(pattern, name)), None)
            print(f"{case}: {leak} at place {place}, after {seconds:.0f} s and {result.record.tokens:,} tokens")
        print("   ", "; ".join(title(finding) for finding in findings[:10]), flush=True)


if __name__ == "__main__":
    main()
