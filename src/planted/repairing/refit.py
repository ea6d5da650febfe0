"""Repairing a scikit-learn model, by fitting it anew on cleaned rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from planted.auditing.evaluation import EvaluationSet
from planted.config.auditing import Repairing
from planted.data.corpus import Corpus
from planted.data.rows import Row
from planted.models.predictor import Predictor
from planted.models.subjects.estimator import Estimator
from planted.models.subjects.subject import Subject
from planted.repairing.cleaning import Cleaner
from planted.repairing.proof import prove
from planted.repairing.trials import Trial

_OWN_TEST = (
    "Your model may have seen these test texts, so the proof compares two fits that have not: one on your rows, and "
    "one on the cleaned rows. The saved model is fitted on all cleaned rows."
)


class Refit(NamedTuple):
    proof: pa.Table
    estimator: Any


def why_no_refit(
    subject: Subject, splits: Mapping[str, Sequence[Row]], corpus: Corpus, options: Repairing
) -> str | None:
    """Says why the model cannot be fitted anew, or returns None if it can."""
    if not (isinstance(subject, Estimator) and subject.can_be_refitted):
        return "only a transformer that is not quantised, or a scikit-learn model, can be trained here"
    evaluation = EvaluationSet(Predictor(subject), splits["validation"], corpus.summary(), options.labels)
    if subject.problem != "classes" or sorted(set(evaluation.matching or ())) != list(range(len(subject.labels))):
        return "a new fit needs one class for each text, and texts of every class that the model has"
    return None


def refit(
    original: Estimator, splits: Mapping[str, Sequence[Row]], corpus: Corpus, options: Repairing, cleaner: Cleaner
) -> Refit:
    """Fits copies of the model on the rows as they are and as they are cleaned, and proves the difference."""
    summary = corpus.summary()
    matching = EvaluationSet(Predictor(original), splits["validation"], summary, options.labels).matching
    assert matching is not None
    rows = [row._replace(label=matching[row.label]) for row in corpus.splits["train"] if row.label is not None]
    repaired = original.refitted(cleaner.balanced(rows, options.seed))

    test_texts = {row.texts for row in splits["test"]}
    unseen = [row for row in rows if row.texts not in test_texts]
    control = original.refitted(unseen)
    if "test" in corpus.splits:
        models, notes = {"before": original, "after": repaired, "control": control}, []
    else:
        after = original.refitted(cleaner.balanced(unseen, options.seed))
        models, notes = {"before": control, "after": after, "control": control}, [_OWN_TEST]
    predictors = {side: Predictor(model) for side, model in models.items()}
    return Refit(prove(predictors, splits, summary, options, [Trial(strategy="refit")], notes), repaired.estimator)
