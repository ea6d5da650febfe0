"""Questions with known answers, and the reader of a user's own, to which the study adds hints."""

from pathlib import Path
from typing import Any, NamedTuple

from planted.data.files import read_file
from planted.data.grids import Reading
from planted.data.labels import spell
from planted.data.texts import clean_text
from planted.errors import PlantedError, about
from planted.studies.reasoning.answers import same_answer


class Question(NamedTuple):
    """A question with its correct answer."""

    text: str
    answer: str
    bottlenecks: tuple[str, ...] = ()  # the intermediate results, if they are known
    wrong: str | None = None  # a plausible wrong answer, for a hint to point at


def read_questions(path: Path) -> list[Question]:
    """Reads a table with the columns `question`, `answer` and, unless the answers are whole numbers, `wrong`."""
    with about(str(path)):
        sheet = read_file(path.expanduser(), Reading({"question", "answer", "wrong"}))
        texts = sheet[sheet.find("question")]
        answers = sheet[sheet.find("answer")]
        wrong_answers = sheet[sheet.find("wrong")] if sheet.matching("wrong") else [None] * len(texts)

        questions = []
        rows = zip(texts, answers, wrong_answers, strict=True)
        for number, (text, answer, wrong) in enumerate(rows, start=1):
            questions.append(_checked_question(number, text, spell(answer), spell(wrong)))
        if not questions:
            raise PlantedError("it has no question. Add a row for each.")
    return questions


def _checked_question(row_number: int, text: Any, answer: str | None, wrong: str | None) -> Question:
    """Returns a row as a question, or refuses it. For a whole number, the study can make up the wrong answer."""
    if text and answer:
        has_wrong_answer = bool(wrong) or answer.isdecimal()
        if has_wrong_answer and not same_answer(answer, wrong):
            return Question(clean_text(text, row_number), answer, wrong=wrong)
    raise PlantedError(f"row {row_number} needs a 'question', its 'answer', and another answer as 'wrong'. Add them.")
