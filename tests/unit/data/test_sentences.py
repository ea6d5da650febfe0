import random

import pytest

from planted.data.sentences import sentence_spans


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. J. Li paid 3.50.", ' "Why?!"', " So it goes .", "\n好。", "不好"],
        ["Okafor et al. measured the tide.", " It rose."],
        ["We paid approx. 40 pounds.", " That was fair."],
        ["See Fig. 2 for the map.", " It is old."],
        ["We left at 5 p.m. on Monday.", " It rained."],
        ["The dam holds water.[1]", " It was built long ago.[2]", " It leaks."],
        ["**It broke.**", " We returned it.", " *Twice.*"],
        ["A fine film.<br /><br />", "The ending was dull<br>", " <i>Very</i> dull."],
        ["the film is good .", " the end is bad ."],
        ["A list", "\n* one", "\n\n* two"],
        ["यह अच्छा है।", " वह बुरा है।"],
        ["😀 It is fine.", " É assim."],
    ],
)
def test_sentences_end_where_a_reader_ends_them(parts):
    text = "".join(parts)
    assert [text[start:end] for start, end in sentence_spans(text)] == parts


def test_the_sentences_hold_every_character_that_is_no_space_once():
    rng = random.Random(0)
    pieces = [
        "a",
        "B",
        " ",
        ". ",
        "\n",
        "<br />",
        "*",
        '"',
        "(",
        ")",
        "好。",
        "😀",
        "e\u0301",
        "\r",
        "!",
        "\u2028",
        "1",
    ]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 14)))
        assert "".join("".join(text[start:end].split()) for start, end in sentence_spans(text)) == "".join(text.split())
