"""The endpoint's client, and an endpoint as a subject."""

import math
import time

import numpy as np
import pytest
from endpoints import KEY, chat_server

import planted
from planted.config.helper import Helper
from planted.errors import PlantedError
from planted.models.subjects.endpoint import Completion, Endpoint, Step
from planted.models.subjects.served import read_reply


@pytest.fixture
def server(monkeypatch):
    with chat_server(monkeypatch) as own:
        yield own


def test_it_retries_caches_and_keeps_its_key(server, tmp_path):
    client = Endpoint(Helper(**server.helper, timeout=0.5, retries=3), tmp_path)
    server.script = ["hang", 503, 429]
    assert client.reply(["a", "a"], 5) == client.reply(["a"], 5) * 2 == ["A", "A"]
    assert server.seen == [("/v1/chat/completions", f"Bearer {KEY}")] * 4
    for script, message in ([401], "401"), ([302], "302"), ([500] * 4, "500"), (["odd"], "no chat"):
        server.script, server.seen = list(script), []
        with pytest.raises(PlantedError, match=message) as caught:
            client.reply(["c"], 5)
        assert len(server.seen) == len(script)
        assert KEY not in str(caught.value)
        assert caught.value.__context__ is None
    server.answer = lambda prompt: f"your key is {KEY}"
    assert client.reply(["d"], 5) == ["your key is [key]"]


def test_it_waits_as_long_as_it_is_told(server, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    server.script, server.wait = [429], "37"
    assert Endpoint(Helper(**server.helper)).reply(["a"], 5) == ["A"]
    assert sum(waits) == pytest.approx(37, abs=1)


@pytest.mark.parametrize(("step", "prompt"), [("cut", "a"), ("refuse", "a"), (200, " ")])
def test_a_cut_refused_or_empty_reply_is_no_answer_and_is_not_kept(server, tmp_path, step, prompt):
    server.script = [step]
    assert Endpoint(Helper(**server.helper), tmp_path).reply([prompt], 5) == [None]
    assert not list(tmp_path.iterdir())


def test_options_that_a_model_rejects_are_not_sent_again(server, caplog):
    client, server.rejects = Endpoint(Helper(**server.helper)), {"max_tokens", "temperature"}
    assert [client.reply([prompt], 5) for prompt in "ab"] == [["A"], ["B"]]
    assert len(server.bodies) == 4
    assert server.bodies[-1]["max_completion_tokens"] == 5
    assert "takes no temperature" in caplog.text


@pytest.mark.parametrize("variable", [None, "MY_KEY"])
def test_nothing_from_the_environment_is_sent_but_the_named_key(server, monkeypatch, variable):
    for name in "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID":
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nX-Key: ambient\nUser-Agent: ambient")
    Endpoint(Helper(url=server.url, model="m", key_variable=variable)).reply(["a"], 5)
    assert "ambient" not in str(server.headers)
    assert server.headers[0].get("Authorization") == (variable and f"Bearer {KEY}")


def test_an_endpoint_is_explained_within_its_cap(server, caplog):
    server.answer = lambda prompt: {"Spam": 0.6, "ham": 0.2} if "prize" in prompt else {"ham": 0.8, " spam": 0.1}
    subject = planted.prompted("m", "Mail: {text}", ["ham", "spam"], url=server.url, max_calls=110)
    [row] = planted.explain(subject, "You have won a big prize today, my friend").to_pylist()
    assert (row["predicted_name"], row["probability"]) == ("spam", pytest.approx(0.75))
    assert row["scores"][row["tokens"].index("prize")] == pytest.approx(math.log(3 * 8))
    assert "about 91 calls" in caplog.text
    assert (made := len(server.seen)) <= 91
    for work in (
        lambda: planted.explain(subject, ["a b c d e f g h"] * 3),
        lambda: planted.audit(subject, [f"t {n}" for n in range(99)]),
    ):
        with pytest.raises(PlantedError, match="max_calls"):
            work()
    assert len(server.seen) == made
    with pytest.raises(PlantedError, match="cap of 110"):
        subject.read([(f"text {at}",) for at in range(111)])
    server.answer = str.upper
    with pytest.raises(PlantedError, match="no log-probabilities"):
        subject.read([("new",)])


def reply_to(labels, *steps):
    """Each step lists its tokens' probabilities, the chosen token first."""
    logs = [{token: math.log(share) for token, share in step.items()} for step in steps]
    return read_reply(Completion(steps=tuple(Step(next(iter(each)), each) for each in logs)), labels)


def test_a_reply_is_followed_through_a_label():
    steps = {"very": 0.8, "Bad": 0.1, "Badly": 0.05}, {" good": 0.5, " poor": 0.25}, {".": 0.9, "ness": 0.1}
    assert np.exp(reply_to(["very good", "very poor", "bad"], *steps).log_probs) == pytest.approx([0.36, 0.2, 0.1])
    reply = reply_to(["yes", "no", "none"], {"none": 0.4, "No": 0.3, "Yes": 0.2, "Y": 0.1})
    assert np.exp(reply.log_probs) == pytest.approx([0.2, 0.3, 0.4])
    with pytest.raises(PlantedError, match="begin with one token"):
        reply_to(["very good", "very poor", "bad"], {"bad": 0.6, "very": 0.3}, {".": 1})


@pytest.mark.parametrize(
    ("listed", "unlisted"), [({"no": 0.99}, 0.01), ({"no": 0.6, "Maybe": 0.3}, 0.1), ({"no": 0.5, "x": 0.02}, 0.02)]
)
def test_an_unlisted_label_is_bounded_by_what_is_left(listed, unlisted):
    assert np.exp(reply_to(["yes", "no"], listed).log_probs) == pytest.approx([unlisted, listed["no"]])


@pytest.mark.parametrize("listed", [{"<think>": 0.99, "Okay": 0.01}, {"<think>": 0.99, "no": 1e-6, "yes": 1e-7}])
def test_a_reply_without_a_label_is_no_answer(listed, server):
    server.answer = lambda prompt: listed
    with pytest.raises(PlantedError, match="switch that off in `extra_body`"):
        planted.audit(judge(server), TEXTS, {"mine": "zebra"}, only=True)
    assert len(server.bodies) <= 16
    with pytest.raises(PlantedError, match="showed no label"):
        planted.explain(judge(server), "a prize")


TEXTS = [f"message {number} {'prize' if number % 2 else 'lunch'}" for number in range(160)]
FILTERED = 400, {"error": {"code": "content_filter", "message": "The prompt was filtered."}}


def judge(server, **options):
    return planted.prompted("m", "{text}", ["yes", "no"], url=server.url, max_calls=9999, **options)


def spam(prompt):
    return {"yes": 0.9, "no": 0.1} if "prize" in prompt else {"no": 0.9, "yes": 0.1}


def test_the_decision_is_the_reply(server):
    server.answer = lambda prompt: {"yes": 0.4, "No": 0.3, "no": 0.25}
    [row] = planted.explain(judge(server), "a prize", "random").to_pylist()
    assert (row["predicted_name"], row["probability"]) == ("yes", pytest.approx(0.4 / 0.95))


@pytest.mark.parametrize("fault", [FILTERED, " ", {"Sorry": 0.99}, (400, {"error": "context_length_exceeded"})])
def test_a_few_texts_without_an_answer_are_left_out_of_an_explanation(fault, server, caplog):
    server.answer = lambda prompt: fault if "brawl" in prompt else spam(prompt)
    table = planted.explain(judge(server), ["a prize", "a brawl", "a lunch"], "occlusion-erase-prob")
    assert table["example_id"].to_pylist() == [0, 2]
    assert table["scores"][0].as_py() == pytest.approx([0, 0.8])
    assert "left out text 1" in caplog.text
    with pytest.raises(PlantedError, match="6 of 9 texts got no answer"):
        planted.explain(judge(server), [*TEXTS[:3], *(f"brawl {n}" for n in range(6))], "occlusion-erase-prob")


@pytest.mark.parametrize(
    ("is_filtered", "status", "passed"),
    [
        (lambda words: False, "clear", True),
        (lambda words: "7" in words, "clear", False),
        (lambda words: {"7", "zebra"} <= words, "undecided", False),
    ],
)
def test_an_audit_goes_on_past_a_few_and_no_gate_passes_on_them(is_filtered, status, passed, server):
    server.answer = lambda prompt: FILTERED if is_filtered(set(prompt.split())) else spam(prompt)
    result = planted.audit(judge(server), TEXTS, {"mine": "zebra"}, only=True, limit=0.3)
    assert result.findings["status"].to_pylist() == [status]
    assert (result.gate().passed, result.gate(baseline=result).passed) == (passed, passed)
    assert any("content filter" in note for note in result.notes) != passed


def test_an_empty_text_that_gets_no_label_does_not_stop_the_default_method(server):
    server.answer = lambda prompt: spam(prompt) if prompt.strip() else {"Please": 0.99}
    assert planted.explain(judge(server), "big prize")["scores"][0].as_py() == pytest.approx([0, 2 * math.log(9)])


@pytest.mark.parametrize(("words", "cut"), [(20, False), (290, False), (310, True), (900, True)])
def test_a_prompt_that_the_server_cuts_without_an_error_is_no_answer(words, cut, server):
    server.answer, server.context = spam, 500
    assert judge(server).predict([("word " * words,)]).answered.tolist() == [not cut]
    server.answer = str.upper
    assert (Endpoint(Helper(**server.helper)).reply(["word " * words], 5) == [None]) == cut


def test_the_users_fields_are_sent_and_what_the_server_refuses_is_adapted(server):
    server.answer, server.most_listed, server.rejects = spam, 5, {"system"}
    judge(server, system="Be brief.", extra_body={"reasoning_effort": "none"}).read([("a prize",)])
    assert server.bodies[-1]["messages"] == [{"role": "user", "content": "Be brief.\n\na prize"}]
    assert (server.bodies[-1]["top_logprobs"], server.bodies[-1]["reasoning_effort"]) == (5, "none")
    judge(server, top_logprobs=2).read([("a prize",)])
    assert server.bodies[-1]["top_logprobs"] == 2
    with pytest.raises(PlantedError, match="Lower `top_logprobs`"):
        judge(server, top_logprobs=8).read([("a prize",)])
    server.script, asked = ["hang"], len(server.bodies)
    judge(server, timeout=0.4, top_logprobs=2).read([("a prize",)])
    assert len(server.bodies) == asked + 2
