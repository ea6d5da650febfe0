"""`auto` on models whose answer is known. Its flips are checked on the model itself, outside planted."""

import random
import re
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from toys import LABELS, WORDS, biased, classifier, sentences, stock

import planted
from planted.data.rows import Row
from planted.methods.passes import Task
from planted.methods.tokens.auto.guides import GradientGuide, guide_for
from planted.methods.tokens.auto.text import Text
from planted.models.precision import frozen
from planted.models.subjects.load import load_subject
from planted.models.subjects.views import Views

FILLERS = [f"w{number}" for number in range(300)]
RULES = {
    "one": (["a"], lambda has: has["a"], 1),
    "both": (["a", "b"], lambda has: has["a"] and has["b"], 1),
    "all three": (["a", "b", "c"], lambda has: all(has.values()), 1),
    "any": (["a", "b", "c"], lambda has: any(has.values()), 3),
    "vote": (["a", "b", "c"], lambda has: sum(has.values()) >= 2, 2),
}


def explained(model, text, **options):
    [row] = planted.explain(model, [text], **options).to_pylist()
    assert row["method"] == "auto"
    return row


def without_flip(row):
    """Cuts the flip's tokens out of the row's texts, by their offsets."""
    texts = [list(text) for text in (row["text"], row["text_pair"]) if text is not None]
    for token in row["flip"]:
        start, end = row["offsets"][token]
        texts[row["segment_ids"][token]][start:end] = " " * (end - start)
    return [" ".join("".join(text).split()) for text in texts]


def by_margin(margin):
    def predict(texts):
        chances = [1 / (1 + np.exp(-margin(text.split()))) for text in texts]
        return [[1 - chance, chance] for chance in chances]

    return predict


@pytest.mark.parametrize("length", [12, 200])
@pytest.mark.parametrize("rule", RULES)
def test_a_rules_words_lead_wherever_they_stand_and_its_flip_is_the_smallest(rule, length):
    words, fires, smallest = RULES[rule]
    rng = random.Random(0)
    leans = {word: rng.gauss(0, 0.02) for word in FILLERS}

    def margin(text):
        has = {word: word in text for word in words}
        return (4 if fires(has) else -4) + sum(leans.get(word, 0) for word in text)

    for _ in range(4):
        text = rng.sample([*rng.sample(FILLERS, length), *words], length + len(words))
        row = explained(by_margin(margin), " ".join(text))
        assert sorted(np.array(text)[np.argsort(row["scores"])[-len(words) :]]) == words
        assert len(row["flip"]) == smallest
        assert margin(without_flip(row)[0].split()) < 0


@pytest.mark.parametrize("seed", range(5))
def test_spread_evidence_is_scored_in_its_order_and_the_flip_is_the_smallest(seed):
    rng = random.Random(seed)
    weights = {word: rng.gauss(0.03, 0.1) for word in FILLERS}
    text = rng.sample(FILLERS, 120)
    true = np.array([weights[word] for word in text])
    row = explained(by_margin(lambda words: sum(weights.get(word, 0) for word in words)), " ".join(text))
    towards_prediction = true * np.sign(true.sum())
    fewest = np.argmax(np.sort(towards_prediction)[::-1].cumsum() > abs(true.sum())) + 1
    assert np.corrcoef(row["scores"], towards_prediction)[0, 1] > 0.8
    assert np.count_nonzero(row["scores"]) >= len(text) - 1
    assert fewest <= len(row["flip"]) <= fewest + 2
    assert towards_prediction[row["flip"]].sum() > abs(true.sum())


@pytest.mark.parametrize("architecture", ["bert", "roberta", "gpt2", "llama"])
@pytest.mark.parametrize("level", ["token", "word", "sentence"])
def test_a_flip_holds_on_the_users_own_model_and_whole_text(architecture, level):
    model, tokenizer = stock(architecture)
    texts = [f"{first}. {second}." for first, second in zip(sentences(8), sentences(16)[8:], strict=True)]
    texts.append(". ".join(sentences(30)))  # more than the model reads

    limit = load_subject((model, tokenizer)).encoder.max_length

    @torch.no_grad()
    def own(text):
        return model(**tokenizer(text, return_tensors="pt", truncation=True, max_length=limit)).logits[0].softmax(dim=0)

    threshold = np.mean([float(own(text)[2]) for text in texts])  # so that the texts are near the boundary
    rows = planted.explain((model, tokenizer), texts, level=level, threshold={"good": threshold}).to_pylist()
    assert rows[-1]["truncated"]
    assert any(row["flip"] for row in rows)
    for row in rows:
        if row["flip"]:
            task = Task.of(load_subject((model, tokenizer)), [Row((row["text"],))], 0, level=level)
            text = Text(task, 0)
            marked = np.isin(np.arange(len(row["tokens"])), row["flip"])
            words = np.flatnonzero(text.example.gather(marked) if level == "token" else marked)
            [edited] = text._edited(frozenset(words.tolist()))
            assert edited.replace(" ", "") == without_flip(row)[0].replace(" ", "")
            after = own(edited)
            decision = 2 if after[2] >= threshold else int(after[:2].argmax())
            assert decision != row["predicted"]
            assert row["flip_probability"] == pytest.approx(float(after[decision]), abs=1e-4)


def test_a_taught_transformers_flips_are_found():
    parts, _ = biased()
    rows = planted.explain(parts, ["the good film was a story", "the film was bad", "a film"], level="word")
    first, second, _ = rows.to_pylist()
    assert ([first["tokens"][word] for word in first["flip"]], first["flip_decision"]) == (["story"], ["good"])
    assert [second["tokens"][word] for word in second["flip"]] == ["bad"]


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "roberta", "gpt2", "llama"])
def test_the_gradient_by_attention_is_that_of_finite_differences(architecture):
    model = frozen(load_subject(stock(architecture)))
    text = Text(Task.of(model, [Row(("a good film and a dull story",))], 0), 0)
    guide = guide_for(text)
    assert isinstance(guide, GradientGuide)
    batch = model.collate([text.example])
    falls = []
    for word in range(text.size):
        step = 0.02 * torch.from_numpy(text.example.tokens_of([word]))[None]
        up, down = (model.gated_logits(model.embeddings(batch.ids), batch, gates) for gates in (step, -step))
        falls.append(float((text.margins(up.numpy()) - text.margins(down.numpy()))[0]) / 0.04)
    assert guide._gradient(frozenset()).by_word == pytest.approx(falls, abs=0.02 * np.abs(falls).max())


def test_the_pieces_of_a_word_share_its_score_and_its_flip():
    text = "an unfathomable story, utterly dull"
    by_token, by_word = (explained(stock("roberta"), text, level=level) for level in ("token", "word"))
    words = np.array([-1 if word is None else word for word in by_token["word_ids"]])
    assert len(words) > 2 + len(by_word["tokens"])
    for word, score in enumerate(by_word["scores"]):
        pieces = np.array(by_token["scores"])[words == word]
        assert pieces == pytest.approx(np.full(len(pieces), score / len(pieces)))
    assert np.flatnonzero(np.isin(words, by_word["flip"] or [])).tolist() == (by_token["flip"] or [])


def corpus():
    texts = sentences(300)
    return texts, [("good" in text) + 2 * ("dull" in text and "good" not in text) for text in texts]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("grams", [(1, 1), (1, 2)])
def test_a_linear_models_scores_are_its_own_terms(grams, classes):
    texts, labels = corpus()
    vectorizer, head = TfidfVectorizer(ngram_range=grams), LogisticRegression(C=10)
    model = make_pipeline(vectorizer, head).fit(texts, np.minimum(labels, classes - 1))
    text = "good film, dull story"
    row = explained(model, text)
    margins = model.decision_function([text])[0]
    if classes == 2:
        weights = head.coef_[0] * np.sign(margins)
    else:
        rival, top = np.argsort(margins)[-2:]
        weights = head.coef_[top] - head.coef_[rival]
    terms = dict(
        zip(vectorizer.get_feature_names_out(), weights * vectorizer.transform([text]).toarray()[0], strict=True)
    )
    assert sum(row["scores"]) == pytest.approx(sum(terms.values()))
    assert row["scores"][0] == pytest.approx(terms["good"] + terms.get("good film", 0) / 2)
    assert model.predict(without_flip(row))[0] != model.predict([text])[0]


def test_a_regressor_gets_scores_and_no_flip():
    texts, labels = corpus()
    model = make_pipeline(CountVectorizer(), Ridge()).fit(texts, labels)
    row = explained(model, "dull dull film")
    assert row["scores"] == pytest.approx([model[1].coef_[model[0].vocabulary_[word]] for word in row["tokens"]])
    assert row["flip"] is None
    row = explained(lambda texts: [text.count("x") - 2.0 * text.count("y") for text in texts], "x and y")
    assert row["scores"] == pytest.approx([1, 0, -2])


def test_outputs_of_exactly_0_and_1_do_not_distort_it():
    rng = random.Random(0)
    keys = {"awful": 0, "broken": 0, "lovely": 1, "superb": 1}
    texts = [" ".join([key, *rng.choices(WORDS, k=8)]) for key in rng.choices(list(keys), k=330)]
    forest = make_pipeline(TfidfVectorizer(), RandomForestClassifier(15, random_state=0))
    forest.fit(texts[:300], [keys[text.split()[0]] for text in texts[:300]])
    assert (forest.predict_proba(texts[300:]) == 1).any()
    for scores in planted.explain(forest, texts[300:])["scores"].to_pylist():
        assert scores[0] > 2 * max(scores[1:])


def test_the_flip_follows_the_models_own_decision_and_not_the_target():
    model = by_margin(lambda words: 1.0 + words.count("x"))
    assert explained(model, "x x x and so on")["flip"] is None
    row = explained(model, "x x x and so on", threshold=0.9, target=0)
    assert (len(row["flip"]), row["flip_decision"]) == (2, ["0"])
    assert max(row["scores"][:3]) < 0


def test_both_texts_of_a_pair_are_searched():
    def share_a_word(pairs):
        return [[0.1, 0.9] if set(first.split()) & set(second.split()) else [0.9, 0.1] for first, second in pairs]

    row = explained(share_a_word, ("one red apple here", "two red pears"))
    assert np.argsort(row["scores"])[-2:].tolist() in ([1, 5], [5, 1])
    assert row["flip"] in ([1], [5])


def test_a_small_flip_has_no_word_to_spare():
    rng = random.Random(0)
    for _ in range(40):
        text = FILLERS[:7]
        effects = {pair: rng.gauss(0, 1) for pair in combinations(text, 2)}

        def margin(words, effects=effects):
            return 0.1 + sum(effects[pair] for pair in combinations(words, 2))

        row = explained(by_margin(margin), " ".join(text))
        if row["flip"]:
            assert (margin(without_flip(row)[0].split()) > 0) != (margin(text) > 0)
            spare = [word for word in text if text.index(word) not in row["flip"][1:]]
            assert len(row["flip"]) > 2 or (margin(spare) > 0) == (margin(text) > 0)


def test_a_text_gets_the_same_result_whatever_the_seed_and_its_company():
    texts = sentences(5)
    together = planted.explain(stock("bert"), texts, seed=1).to_pylist()
    for text, row in zip(texts, together, strict=True):
        alone = explained(stock("bert"), text)
        assert alone["flip"] == row["flip"]
        assert alone["scores"] == pytest.approx(row["scores"], abs=1e-4)


def test_work_and_memory_grow_no_faster_than_the_text():
    def cost(sentence_count):
        read = []

        def model(texts):
            read.extend(map(len, texts))
            return [[0.1, 0.9] if "prize" in text else [0.9, 0.1] for text in texts]

        parts = [f"Line {number} has these few words." for number in range(sentence_count)]
        parts[sentence_count // 3] = "You won a prize."
        tracemalloc.start()
        row = explained(model, " ".join(parts))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert [row["tokens"][word] for word in row["flip"]] == ["prize"]
        return np.array([sum(read), peak])

    assert (cost(500) < 6 * cost(100)).all()


@pytest.mark.parametrize(
    ("plain", "full"), [("ig", "ig-mask-50-logit"), ("lime", "lime-erase-1000"), ("shap", "shapley-erase-10")]
)
def test_a_plain_name_is_a_method(plain, full):
    table = planted.explain(stock("bert"), "a good film", [plain, full])
    assert set(table["method"].to_pylist()) == {plain, full}
    assert table["scores"][0].as_py() == pytest.approx(table["scores"][1].as_py(), abs=1e-6)
    assert len(planted.explain(stock("gpt2"), "a good film", plain)) == 1  # it has no MASK token


def test_the_view_states_the_flip_or_that_there_is_none():
    model = by_margin(lambda words: words.count("x") + words.count("y") - 0.5)
    model.labels = ["no", "yes"]
    found, none = planted.show(planted.explain(model, ["x and y", "nothing here"])).texts
    claim = "Deleting these 2 words changes the prediction to no (0.622): “x”, “y”."
    assert (found.maps[0].claim, none.maps[0].claim) == (claim, "No deletion was found that changes the prediction.")
    page = planted.show(planted.explain(model, "x and so on and on", "sieve"))._repr_html_()
    assert re.search("not scored.>on<", page)
    assert "no effect" not in page


@pytest.mark.parametrize("layout", ["documents", "query"])
def test_a_text_that_is_read_in_windows_has_the_gradient_of_finite_differences(layout):
    model = frozen(Views(classifier("bert"), LABELS, layout))
    document = " ".join(" ".join(sentences(30)).split()[:101])  # its windows differ in length
    text = Text(Task.of(model, [Row((document, "the plot") if layout == "query" else (document,))], 0), 0)
    guide = guide_for(text)
    assert isinstance(guide, GradientGuide)
    batch = model.collate([text.example])
    falls = []
    for word in range(0, text.size, 10):
        step = 0.05 * torch.from_numpy(text.example.tokens_of([word]))[None]
        up, down = (model.gated_logits(model.embeddings(batch.ids), batch, gates) for gates in (step, -step))
        falls.append(float((text.margins(up.numpy()) - text.margins(down.numpy()))[0]) / 0.1)
    assert guide._gradient(frozenset()).by_word[::10] == pytest.approx(falls, abs=0.05 * np.abs(falls).max())
