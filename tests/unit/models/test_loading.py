"""What is loaded is what the folder holds. Anything else is refused in plain words, and none of its code runs."""

import copy
import json
import shutil
import sys

import joblib
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from speakers import CHAT, speaker
from toys import sentences, skipped, stock

import planted
from planted.errors import PlantedError
from planted.models.subjects.load import load_subject

TEXT = "a fine film"
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


def saved(folder, *parts):
    for part in parts or stock("bert"):
        part.save_pretrained(folder)
    return folder


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def probability(model, text=TEXT, **options):
    return planted.explain(model, text, "random", **options)["probability"][0].as_py()


def own_probability(model, tokenizer, text=TEXT):
    return model(**tokenizer(text, return_tensors="pt")).logits.softmax(dim=1).max().item()


@pytest.mark.parametrize("head", ["ForTokenClassification", "ForMultipleChoice", "ForQuestionAnswering", "ForMaskedLM"])
def test_another_head_is_refused_as_a_folder_and_as_an_object(head, tmp_path):
    model, tokenizer = getattr(transformers, f"Bert{head}")(stock("bert")[0].config), stock("bert")[1]
    for given in saved(tmp_path, model, tokenizer), (model, tokenizer):
        with pytest.raises(PlantedError, match=f"Bert{head}"):
            planted.explain(given, TEXT)


def test_a_class_of_the_users_is_refused_as_a_folder_and_followed_as_an_object(tmp_path):
    class Doubled(transformers.BertForSequenceClassification):
        def forward(self, input_ids=None, attention_mask=None, inputs_embeds=None, **options):
            output = super().forward(input_ids, attention_mask, inputs_embeds=inputs_embeds, **options)
            output.logits = 2 * output.logits
            return output

    model, tokenizer = Doubled(copy.deepcopy(stock("bert")[0].config)).eval(), stock("bert")[1]
    assert probability((model, tokenizer)) == pytest.approx(own_probability(model, tokenizer), abs=1e-5)
    with pytest.raises(PlantedError, match="Doubled, which is no stock class"):
        planted.explain(saved(tmp_path, model, tokenizer), TEXT)


@pytest.mark.parametrize("file", ["config.json", "tokenizer_config.json"])
@pytest.mark.parametrize(
    "load", [lambda folder: planted.explain(folder, TEXT), lambda folder: planted.prompted(folder, "{text}")]
)
def test_a_folders_code_is_never_run(file, load, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda prompt: "y")
    (saved(tmp_path) / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_json(tmp_path / file, auto_map={"AutoConfig": "own.Config"}, model_type="own")
    with pytest.raises(PlantedError, match="code of its own"):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_missing_or_unused_weights_are_refused_but_for_a_pooler(tmp_path):
    file = saved(tmp_path, *stock("roberta")) / "model.safetensors"
    weights = load_file(file)
    save_file(weights | {"roberta.pooler.dense.bias": torch.zeros(16)}, file, {"format": "pt"})
    assert probability(tmp_path) == pytest.approx(own_probability(*stock("roberta")), abs=1e-5)
    save_file({name: value for name, value in weights.items() if "classifier" not in name}, file, {"format": "pt"})
    with pytest.raises(PlantedError, match="no trained weights for classifier"):
        planted.explain(tmp_path, TEXT)
    save_file(weights | {"gate.weight": torch.zeros(16)}, file, {"format": "pt"})
    with pytest.raises(PlantedError, match=r"no place for \(gate.weight\)"):
        planted.explain(tmp_path, TEXT)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", LFS_POINTER, "git lfs pull"),
        ("tokenizer.json", LFS_POINTER, "git lfs pull"),
        ("model.safetensors", "cut off", "Cannot load the model"),
        ("config.json", "{", "Cannot load the model"),
        ("config.json", '{"model_type": "unheard-of"}', "Cannot load the model"),
        ("config.json", '{"model_type": "bert"}', "Cannot load the model"),
        ("tokenizer.json", "{}", "Cannot load the model"),
        ("adapter_config.json", "{}", "Cannot load the model"),
        ("lstm.json", "{}", "Cannot load the model"),
        ("config_setfit.json", "{}", "SetFitModel.from_pretrained"),
    ],
)
def test_a_broken_folder_gets_a_plain_error(file, content, message, tmp_path):
    (saved(tmp_path) / file).write_text(content)
    with pytest.raises(PlantedError, match=message):
        planted.explain(tmp_path, TEXT)


@pytest.mark.parametrize("code", ["1 / 0", "def (", "raise SystemExit(0)", "def model(texts): raise SystemExit(0)"])
def test_a_module_that_fails_or_exits_gets_a_plain_error(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "failing.py").write_text(code)
    with pytest.raises(PlantedError, match="failed with"):
        planted.explain("failing:model", TEXT)
    sys.modules.pop("failing", None)


def test_an_adapter_loads_from_a_bin_file_and_one_for_another_task_is_refused(tmp_path):
    base = transformers.AutoModelForSequenceClassification.from_pretrained(saved(tmp_path / "base"))
    model = peft.get_peft_model(base, peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False)).eval()
    model.save_pretrained(tmp_path / "adapter", safe_serialization=False)
    assert probability(tmp_path / "adapter") == pytest.approx(own_probability(model, stock("bert")[1]), abs=1e-5)
    edit_json(tmp_path / "adapter" / "adapter_config.json", target_modules=["query"])
    with pytest.raises(PlantedError, match="no place for"):
        planted.explain(tmp_path / "adapter", TEXT)
    edit_json(tmp_path / "adapter" / "adapter_config.json", task_type="TOKEN_CLS")
    with pytest.raises(PlantedError, match="TOKEN_CLS"):
        planted.explain(tmp_path / "adapter", TEXT)


def test_settings_may_lie_under_text_config(tmp_path):
    tokenizer = stock("distilbert")[1]
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = transformers.Gemma3TextConfig(
        vocab_size=len(tokenizer), num_key_value_heads=1, head_dim=8, pad_token_id=0, max_position_embeddings=9, **sizes
    )
    vision = transformers.SiglipVisionConfig(image_size=16, patch_size=8, **sizes)
    config = transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    model = transformers.Gemma3ForSequenceClassification(config).eval()
    for given in (model, tokenizer), saved(tmp_path, model, tokenizer):
        short, long = planted.explain(given, [TEXT, "dull " * 20], "grad-l2-logit").to_pylist()
        assert short["probability"] == pytest.approx(own_probability(model, tokenizer), abs=1e-5)
        assert (len(long["tokens"]), long["truncated"]) == (9, True)


@pytest.mark.filterwarnings("ignore:.*(quantiz|deprecated)")
def test_a_quantised_model_is_known_by_its_own_outputs():
    model, tokenizer = stock("bert")
    quantised = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})
    table = planted.explain((quantised, tokenizer), [TEXT, "dull " * 99], ["occlusion-erase-prob", "gxi-logit"])
    short, long = table.to_pylist()
    assert short["probability"] == pytest.approx(own_probability(quantised, tokenizer), abs=1e-6)
    assert short["probability"] != pytest.approx(own_probability(model, tokenizer), abs=1e-4)
    assert set(skipped(table)) == {"gxi-logit"}
    assert (len(long["tokens"]), long["truncated"]) == (64, True)
    assert all(long["scores"])  # erasing a word brings no other into view


def test_a_joblib_file_loads_when_it_is_named(tmp_path):
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(sentences(20), [0, 1] * 10)
    joblib.dump(model, tmp_path / "model.joblib")
    assert probability(tmp_path / "model.joblib") == pytest.approx(model.predict_proba([TEXT]).max())
    (tmp_path / "broken.joblib").write_text("no pickle")
    for name in "broken.joblib", "absent.joblib", ".":
        with pytest.raises(PlantedError):
            planted.explain(tmp_path / name, TEXT)


def test_a_hub_name_takes_a_revision_and_the_result_names_its_commit(tmp_path, monkeypatch):
    commits = {None: "new", "v1": "old", "new": "new", "old": "old"}
    saved(tmp_path / "new", *stock("bert"))
    saved(tmp_path / "old", *stock("distilbert"))
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda name, file, revision: tmp_path / commits[revision] / file
    )
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda name, revision: ["config.json", "model.safetensors"])
    for revision, architecture in (None, "bert"), ("v1", "distilbert"):
        table = planted.explain("some/model", TEXT, "random", revision=revision)
        assert table["probability"][0].as_py() == pytest.approx(own_probability(*stock(architecture)), abs=1e-5)
        assert f"some/model at revision {commits[revision]}" in planted.show(table)._repr_html_()
    files = planted.audit("some/model", sentences(40), "case", only=True, revision="v1").files()
    assert json.loads(files["audit.json"])["model"]["revision"] == "old"
    assert "some/model at revision old" in files["index.html"]
    shutil.rmtree(tmp_path / "old")
    for given, message in ("some/model", "at the revision 'v2'"), (tmp_path / "new", "is a folder"), (len, "hub name"):
        with pytest.raises(PlantedError, match=message):
            planted.explain(given, TEXT, revision="v2")


@pytest.mark.parametrize(
    "template",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}" + CHAT,
        CHAT.replace("in messages", "in messages if each.role != 'system'"),
    ],
)
def test_a_system_message_joins_the_users_turn_where_the_template_has_no_place_for_it(template):
    joined = planted.prompted(speaker("llama"), "Be brief.\n\n{text}", ["yes", "no"])
    apart = planted.prompted(speaker("llama", template), "{text}", ["yes", "no"], system="Be brief.")
    assert probability(apart) == pytest.approx(probability(joined), abs=1e-6)


def test_a_prompted_model_is_asked_again_after_its_weights_have_changed():
    model, tokenizer = speaker("llama")
    judge = planted.prompted((model, tokenizer), "Review: {text}", ["yes", "no"])
    before = probability(judge)
    with torch.no_grad():
        model.get_input_embeddings().weight.neg_()
    fresh = planted.prompted((model, tokenizer), "Review: {text}", ["yes", "no"])
    assert before != pytest.approx(probability(judge), abs=1e-4)
    assert probability(judge) == pytest.approx(probability(fresh), abs=1e-5)


@pytest.mark.parametrize("architecture", [transformers.AutoModel, transformers.AutoModelForSequenceClassification])
def test_an_adapter_with_a_new_head_must_say_what_its_outputs_are(architecture, tmp_path):
    classifier, tokenizer = stock("bert")
    for part in architecture.from_config(classifier.config), tokenizer:
        part.save_pretrained(tmp_path / "base")
    head = {"num_labels": 5, "problem_type": "multi_label_classification", "ignore_mismatched_sizes": True}
    base = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "base", **head)
    peft.get_peft_model(base, peft.LoraConfig(task_type="SEQ_CLS")).save_pretrained(tmp_path / "adapter")
    with pytest.raises(PlantedError, match=r"new head, and no config\.json"):
        load_subject(tmp_path / "adapter")
    base.config.save_pretrained(tmp_path / "adapter")
    assert load_subject(tmp_path / "adapter").problem == "multi_label"
