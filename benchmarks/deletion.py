"""`auto` beside Captum's IG and LIME and SHAP's Partition explainer, on models whose evidence nobody planted.

    PYTHONPATH=.venv/peers python benchmarks/deletion.py DATA CASE [--texts N] [--plot FILE]

DATA holds imdb/, sst2/ and snli/. Each peer runs through its own package, on planted's own fast kernels. LIME and SHAP
get the game that is then scored, in which words are deleted.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from captum.attr import IntegratedGradients
from matplotlib.figure import Figure
from rivals import RIVALS
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import planted
from planted.data.rows import Row
from planted.methods.passes import Task, baseline_embeddings
from planted.methods.tokens.auto.guides import guide_for
from planted.methods.tokens.auto.method import explain_text
from planted.methods.tokens.auto.text import Text
from planted.metrics.faithfulness import count_of
from planted.metrics.intervals import estimate_columns
from planted.models.precision import frozen
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.load import load_subject
from planted.models.subjects.subject import Subject

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
NLI = "cross-encoder/nli-MiniLM2-L6-H768"
SPEAKER = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "Review: {text}\nIs this review positive or negative? Reply with one word."
SHARES = (0.05, 0.1, 0.2)
IG_STEPS = 32
SCANNED = 0.5  # the share of a ranking in which a flip is looked for


def case(name: str, data: Path, most_words: int) -> tuple[Subject, pd.Series]:
    """Returns a model, and the texts or pairs that it may be explained on."""
    if name == "nli":
        pairs = pd.read_parquet(data / "snli/test.parquet")
        return frozen(load_subject(NLI)), pd.Series(list(zip(pairs.premise, pairs.hypothesis, strict=True)))
    if name in ("sst2", "prompted"):
        texts = pd.read_parquet(data / "sst2/validation.parquet").sentence.str.strip()
    else:
        texts = pd.read_parquet(data / "imdb/test.parquet").text
        texts = texts[texts.str.split().str.len() <= most_words]
    if name == "linear":
        train = pd.read_parquet(data / "imdb/train.parquet")
        model = make_pipeline(TfidfVectorizer(min_df=2), LogisticRegression(C=10)).fit(train.text, train.label)
    else:
        model = planted.prompted(SPEAKER, QUESTION, ["negative", "positive"]) if name == "prompted" else SENTIMENT
    return frozen(load_subject(model)), texts.map(lambda text: (text,))


def captum_ig(text: Text) -> np.ndarray:
    """Runs IG from MASK tokens, on the target's logit less the mean logit."""
    model, target = text.task.model, text.task.targets[0]
    batch = model.collate([text.example])
    embeds = model.embeddings(batch.ids).detach()

    def margin(points: torch.Tensor) -> torch.Tensor:
        logits = model.logits(points, batch.rows(np.zeros(len(points), dtype=np.int64)))
        return logits[:, target] - logits.mean(dim=1)

    baseline = baseline_embeddings(model, "mask", embeds, batch)
    at_once = max(512 // len(text.example), 1)
    found = IntegratedGradients(margin).attribute(embeds, baseline, n_steps=IG_STEPS, internal_batch_size=at_once)
    return text.example.gather(found[0].sum(dim=1).numpy(force=True))


def by_deleting(rival: str, passes: int, text: Text) -> np.ndarray:
    def game(masks: np.ndarray) -> np.ndarray:
        deletions = [np.flatnonzero(~keep).tolist() for keep in np.atleast_2d(masks).astype(bool)]
        return np.array([outcome.margin for outcome in text.without_each(deletions)])

    words = [text.example.row.texts[segment][start:end] for segment, start, end in text.spans]
    return np.asarray(RIVALS[rival](game, words, passes))


def judged(text: Text, scores: np.ndarray) -> dict[str, float]:
    """Returns the prediction's probability without the top words, and with them alone."""
    order = np.argsort(-scores, kind="stable").tolist()
    figures = {}
    for share in SHARES:
        count = count_of(share, text.size)
        for name, deleted in ("deleted", order[:count]), ("alone", order[count:]):
            logits = text.without(deleted).prediction.logits[None]
            figures[f"{name} {share:.0%}"] = text.task.value(logits, 0, "prob")[0]
    return figures


def first_flip(text: Text, scores: np.ndarray) -> float:
    """Returns how many words must go, in the order of their scores, before the decision changes."""
    order = np.argsort(-scores, kind="stable").tolist()
    for count in range(1, count_of(SCANNED, text.size) + 1):
        if text.without(order[:count]).is_flip:
            return count
    return np.inf


def measured(subject: Subject, row: Row, peers: dict[str, Callable[[Text], np.ndarray]]) -> list[dict]:
    """Explains one text by each method. Every method starts with no remembered answers, and is timed from the text."""
    judge = Text(Task.of(subject, [row], 0, level="word"), 0)
    rows = []
    for name in "auto", *peers:
        started = time.perf_counter()
        text = Text(Task.of(subject.afresh(), [row], 0, level="word"), 0)
        if name == "auto":
            salience = explain_text(text, guide_for(text))
            seconds = time.perf_counter() - started
            scores = text.example.gather(salience.scores)
            words = np.flatnonzero(text.example.gather(salience.flip.tokens)).tolist() if salience.flip else []
            flip = len(words) if judge.without(words).is_flip else np.inf
        else:
            scores = peers[name](text)
            seconds = time.perf_counter() - started
            flip = first_flip(judge, scores)
        rows.append({"method": name, "words": text.size, "seconds": seconds, "flip": flip} | judged(judge, scores))
    return rows


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Gives each method's means, and compares it with `auto` text by text."""
    by_method = rows.groupby("method", sort=False)
    table = by_method.mean().drop(columns=["flip", "words"])
    ours = by_method.get_group("auto")
    deleted = [f"deleted {share:.0%}" for share in SHARES]
    for name, theirs in by_method:
        gaps = theirs[deleted].to_numpy() - ours[deleted].to_numpy()
        [gap] = estimate_columns([gaps.mean(axis=1, keepdims=True)])
        table.loc[name, "behind auto"] = f"{gap.value:.2f} ({gap.low:.2f} to {gap.high:.2f})"
        table.loc[name, "flips"] = np.isfinite(theirs.flip).mean()
        table.loc[name, "median flip"] = theirs.flip.median()
        table.loc[name, "larger than auto's"] = (theirs.flip.to_numpy() > ours.flip.to_numpy()).sum()
        table.loc[name, "smaller"] = (theirs.flip.to_numpy() < ours.flip.to_numpy()).sum()
    return table


def plot(table: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    deletion, insertion, cost = figure.subplots(1, 3, sharey=True)
    percents = [100 * share for share in SHARES]
    for (name, row), marker in zip(table.iterrows(), "osD^", strict=False):
        deleted = [row[f"deleted {share:.0%}"] for share in SHARES]
        deletion.plot(percents, deleted, marker=marker, label=name)
        insertion.plot(percents, [row[f"alone {share:.0%}"] for share in SHARES], marker=marker)
        cost.plot(row.seconds, np.mean(deleted), marker=marker)
    deletion.set(
        title="Deletion (lower is better)", xlabel="Top words deleted, %", ylabel="Probability", ylim=(0, 1.03)
    )
    insertion.set(title="Insertion (higher is better)", xlabel="Top words kept, %")
    cost.set(title="Mean deletion against time", xlabel="Seconds a text", xlim=(0, None))
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("case", choices=["imdb", "sst2", "nli", "linear", "prompted"])
    parser.add_argument("--texts", type=int, default=50)
    parser.add_argument("--words", type=int, default=128, help="the most in a review")
    parser.add_argument("--lime", type=int, default=200, help="samples")
    parser.add_argument("--shap", type=int, default=500, help="evaluations, at most")
    parser.add_argument("--plot", type=Path, help="a PNG file to write")
    options = parser.parse_args()
    subject, texts = case(options.case, options.data, options.words)
    peers = {"Captum IG": captum_ig} if isinstance(subject, Classifier) else {}
    peers["Captum LIME"] = partial(by_deleting, "Captum LIME", options.lime)
    peers["SHAP Partition"] = partial(by_deleting, "SHAP Partition", options.shap)

    measured(subject, Row(tuple("a short text to warm up" for _ in texts.iloc[0])), peers)
    rows = []
    for number, text in enumerate(texts.sample(options.texts, random_state=0), start=1):
        rows += measured(subject, Row(text), peers)
        print(f"{number} of {options.texts} texts", file=sys.stderr, flush=True)
    frame = pd.DataFrame(rows)
    table = summary(frame)
    print(f"{options.case}: {options.texts} texts of {frame.words.mean():.0f} words and marks")
    print(table.round(3).to_string())
    if options.plot:
        plot(table, options.plot)


if __name__ == "__main__":
    main()
