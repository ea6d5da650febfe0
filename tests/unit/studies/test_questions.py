import pytest

from planted.errors import PlantedError
from planted.studies.reasoning.questions import read_questions


def test_a_question_without_a_wrong_answer_is_refused(tmp_path):
    (tmp_path / "own.csv").write_text("question,answer\nHow many?,4\nWhich colour?,red\n")
    with pytest.raises(PlantedError, match="row 2 needs"):
        read_questions(tmp_path / "own.csv")
