"""The endpoint's client, and an endpoint as a subject."""

import math
import time

import numpy as np
import pytest
from endpoints import KEY, chat_server

import planted
from planted.config.studies import Helper
from planted.errors import PlantedError
from planted.models.subjects.endpoint import Endpoint
from planted.models.subjects.served import label_log_probs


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


def test_no_other_key_is_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    Endpoint(Helper(url=server.url, model="m")).reply(["a"], 5)
    assert KEY not in str(server.seen)


def test_an_endpoint_is_explained_within_its_cap(server, caplog):
    server.answer = lambda prompt: {"Spam": 0.6, "ham": 0.2} if "prize" in prompt else {"ham": 0.8, " spam": 0.1}
    subject = planted.prompted("m", "Mail: {text}", ["ham", "spam"], url=server.url, max_calls=110)
    [row] = planted.explain(subject, "You have won a big prize today, my friend").to_pylist()
    assert (row["predicted_name"], row["probability"]) == ("spam", pytest.approx(0.75))
    assert row["scores"][row["tokens"].index("prize")] == pytest.approx(math.log(3 * 8))
    assert "about 101 calls" in caplog.text
    assert (made := len(server.seen)) <= 101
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


def test_a_reply_is_followed_through_a_label():
    def steps(*tops):
        return [(next(iter(top)), {token: math.log(share) for token, share in top.items()}) for top in tops]

    reply = steps({"very": 0.8, "Bad": 0.1, "Badly": 0.05}, {" good": 0.5, " poor": 0.25}, {".": 0.9, "ness": 0.1})
    assert np.exp(label_log_probs(reply, ["very good", "very poor", "bad"])) == pytest.approx([0.36, 0.2, 0.1])
    reply = steps({"none": 0.4, "No": 0.3, "Yes": 0.2, "Y": 0.1})
    assert np.exp(label_log_probs(reply, ["yes", "no", "none"])) == pytest.approx([0.2, 0.3, 0.4])
    with pytest.raises(PlantedError, match="begin with one token"):
        label_log_probs(steps({"bad": 0.6, "very": 0.3}, {".": 1}), ["very good", "very poor", "bad"])
