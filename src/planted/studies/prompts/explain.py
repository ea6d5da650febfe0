"""Scoring each sentence of a case: with the methods, and with controls that ask no model."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from planted.cues.lexicon import words_of
from planted.data.rows import Row
from planted.methods.run import Explainer
from planted.models.subjects.causal import Causal
from planted.store.files import record_of, with_record
from planted.studies.prompts.cases import Case


@dataclass(frozen=True)
class SentenceScores:
    """One method's score for each sentence of one case."""

    example_id: int  # the case's number
    method: str
    scores: list[float]
    passes: int


SCORES_SCHEMA = pa.schema(
    {"example_id": pa.int64(), "method": pa.string(), "scores": pa.list_(pa.float64()), "passes": pa.int64()}
)


def explain_sentences(
    model: Causal, methods: Sequence[str], seed: int, cases: Sequence[Case], first_id: int
) -> pa.Table:
    """Returns a table of each method's `SentenceScores` for each case. The cases are numbered from `first_id`.

    The table's record names the methods that were skipped, each with the reason.
    """
    rows = []
    skipped: dict[str, str] = {}
    for example_id, case in enumerate(cases, first_id):
        explainer = Explainer(case.subject(model), methods, seed, "fp32", level="sentence")
        table = explainer.explain([Row((case.context(),))], example_id)
        rows += table.select(SCORES_SCHEMA.names).to_pylist()
        skipped |= record_of(table)["skipped"]
    return with_record(pa.Table.from_pylist(rows, SCORES_SCHEMA), {"skipped": skipped})


def control_scores(case: Case, example_id: int) -> list[SentenceScores]:
    """Returns the scores of three controls: chance, words shared with the question, and with it and the answer."""
    _, _, question = case.template.rpartition("Question:")
    question_words = set(words_of(question))
    answer_words = set(words_of(case.name))
    scores_by_control = {
        "chance": [0.0] * len(case.sentences),  # ties score at their expected value
        "overlap-question": _shared_word_counts(case.sentences, question_words),
        "overlap-question-and-answer": _shared_word_counts(case.sentences, question_words | answer_words),
    }
    return [SentenceScores(example_id, control, scores, passes=0) for control, scores in scores_by_control.items()]


def _shared_word_counts(sentences: list[str], words: set[str]) -> list[float]:
    """Returns how many of these words each sentence has."""
    return [float(len(words.intersection(words_of(sentence)))) for sentence in sentences]
