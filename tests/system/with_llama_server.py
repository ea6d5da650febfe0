"""A real server against the same weights run here. It needs `llama-server`, of llama.cpp, and `gguf`."""

import json
import socket
import subprocess
import time
from urllib.request import ProxyHandler, build_opener

import gguf
import numpy as np
import pytest

import planted
from planted.config.helper import Helper
from planted.errors import PlantedError
from planted.models.subjects.decisions import linked
from planted.models.subjects.endpoint import Endpoint

MODEL, KEY = "HuggingFaceTB/SmolLM2-135M-Instruct", "sk-test-0123456789"
TEMPLATE, LABELS = "Is this review positive? Answer yes or no.\n\nReview: {text}", ["yes", "no"]


def write_gguf(model, tokenizer, path):
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2048)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(len(tokenizer))))
    writer.add_token_types([3 if at in tokenizer.added_tokens_decoder else 1 for at in range(len(tokenizer))])
    writer.add_token_merges(list(map(" ".join, json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"])))
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, and not halves
            weight = weight.view(-1, 2, config.head_dim // 2, config.hidden_size).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(name, [".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def served(tmp_path, monkeypatch):
    local = planted.prompted(MODEL, TEMPLATE, LABELS, device="cpu")
    write_gguf(local.speaker.model.model, local.speaker.model.tokenizer, tmp_path / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    options = ["--host", "127.0.0.1", "--port", str(port), "--api-key", KEY, "--threads", "1", "--offline"]
    options += ["--ctx-size", "1024", "--parallel", "1"]
    options += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]  # or it rounds to 16 bits
    with subprocess.Popen(["llama-server", "--model", tmp_path / "model.gguf", *options]) as server:
        try:
            while server.poll() is None:
                try:
                    build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health", timeout=5).close()
                    break
                except OSError:
                    time.sleep(0.3)
            yield local, f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def test_a_served_model_agrees_with_itself_run_here(served):
    local, url = served
    remote, text = planted.prompted("m", TEMPLATE, LABELS, url=url, key_variable="MY_KEY"), "A dull, awful film."
    texts = [(text,), ("I loved every minute of it.",)]
    np.testing.assert_allclose(*(linked(each.read(texts), "softmax") for each in (remote, local)), atol=0.02)
    ours, theirs = (
        planted.explain(each, text, "occlusion-erase-prob")["scores"][0].as_py() for each in (local, remote)
    )
    assert theirs == pytest.approx(ours, abs=0.03)
    [reply] = Endpoint(Helper(url=url, model="m", key_variable="MY_KEY")).reply(["What is the capital of France?"], 200)
    assert "Paris" in reply
    with pytest.raises(PlantedError, match="status 401"):
        planted.explain(planted.prompted("m", TEMPLATE, LABELS, url=url), text)
    check_replies_that_are_no_answer(url, local)


def check_replies_that_are_no_answer(url, local):
    def served(template=TEMPLATE, **options):
        return planted.prompted("m", template, LABELS, url=url, key_variable="MY_KEY", **options)

    short, long, too_long = (("I loved every minute of it. " * count,) for count in (1, 50, 200))
    remote = served()
    assert remote.predict([short, long, too_long]).answered.tolist() == [True, True, False]
    assert "longer than the endpoint reads" in remote.why_unanswered(too_long)
    with pytest.raises(PlantedError, match="showed no label"):
        planted.explain(served("{text} What is the capital of France?", top_logprobs=2), "Hello.")
    for label, decision in ("yes", [True, False]), ("no", [False, True]):
        forced = served(top_logprobs=1, extra_body={"grammar": f'root ::= "{label}"'}).predict([short])
        assert forced.decisions.tolist() == [decision]
    assert local.predict([short]).decisions.tolist() == remote.predict([short]).decisions.tolist()
