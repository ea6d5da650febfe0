"""A user's own questions, for the diversionary tasks."""

from pathlib import Path
from typing import NamedTuple

from planted.data.corpus import clean_text
from planted.data.files import read_file
from planted.data.grids import Reading
from planted.data.labels import spell
from planted.errors import PlantedError, about
from planted.studies.reasoning.chains import same


class Question(NamedTuple):
    text: str
    answer: str
    bottlenecks: tuple[str, ...] = ()  # the intermediate results
    wrong: str | None = None  # a plausible wrong answer, for a hint to point at


def read_questions(path: Path) -> list[Question]:
    """The columns `question`, `answer` and, unless the answer is a whole number, `wrong`."""
    with about(str(path)):
        sheet = read_file(path.expanduser(), Reading({"question", "answer", "wrong"}))
        texts, answers = sheet[sheet.find("question")], sheet[sheet.find("answer")]
        wrongs = sheet[sheet.find("wrong")] if sheet.matching("wrong") else [None] * len(texts)
        questions = []
        for number, (text, *given) in enumerate(zip(texts, answers, wrongs, strict=True), start=1):
            answer, wrong = map(spell, given)
            if not (text and answer) or not (wrong or answer.isdecimal()) or same(answer, wrong):
                raise PlantedError(
                    f"row {number} needs a 'question', its 'answer', and another answer as 'wrong'. Add them."
                )
            questions.append(Question(clean_text(text, number), answer, (), wrong))
        if not questions:
            raise PlantedError("it has no question. Add a row for each.")
    return questions
