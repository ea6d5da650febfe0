"""The public Python functions. Each hands its arguments to the code that the command of its name also calls."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from planted.auditing.diff.result import DiffResult
from planted.auditing.result import AuditResult
from planted.comparing.compare import CompareResult
from planted.comparing.sizing import Wishes
from planted.config import sizes
from planted.config.battery import PlantingChoice
from planted.config.helper import Helper
from planted.config.load import check
from planted.config.schema import Device, Precision
from planted.errors import PlantedError
from planted.models.encoding import Level
from planted.models.subjects.endpoint import Endpoint
from planted.models.subjects.load import open_causal
from planted.models.subjects.prompted import Answering, Classifying, Prompt, PromptedModel
from planted.models.subjects.served import Served
from planted.models.subjects.subject import Subject
from planted.models.subjects.targets import Wanted
from planted.repairing.result import RepairResult, UnprovedResult
from planted.report.heat import View
from planted.store.files import read_table
from planted.verbs import audit as audit_verb
from planted.verbs import compare as compare_verb
from planted.verbs import diff as diff_verb
from planted.verbs import explain as explain_verb
from planted.verbs import repair as repair_verb
from planted.verbs.request import DataRequest, ModelRequest, check_choice

Threshold = float | Mapping[Any, float] | None


def explain(
    model: Any,
    texts: str | Iterable[str | Sequence[str]],
    methods: Any = explain_verb.DEFAULT_METHOD,
    precision: Precision = "auto",
    *,
    target: Wanted = None,
    level: Level = "token",
    label: str | None = None,
    labels: Mapping[Any, Any] | None = None,
    seed: int = 0,
    device: Device = "auto",
    threshold: Threshold = None,
    revision: str | None = None,
) -> pa.Table:
    """Scores each token, word or sentence of each text.

    Args:
        model: A hub name, a folder, a `(model, tokenizer)` pair, a transformers pipeline, a scikit-learn or SetFit
            model, a `prompted` model, a function from a list of texts to their scores, a `module:name` that is or
            builds one of these, or a `.joblib` file, whose code runs when it is loaded. It is left unchanged.
        texts: Strings, pairs of strings, or a table with a column of them.
        methods: Method names, such as `ig`, `lime`, `shap` or `grad-l2-logit`, or a verdict: what `compare` returned or
            saved. `auto` scores whole words, and finds some whose deletion changes the prediction.
        precision: `fp32`, or `bf16`, which can be faster and can change a ranking. `auto` is `fp32`.
        target: The label to explain, by name or index. With two labels, the first one's output less the second's is
            explained. Left out, each text's predicted label.
        level: What gets a score: each `token`, `word` or `sentence`. A model that takes only plain text has no tokens,
            and gets a score for each word.
        label: A table's column of classes, by which wrong predictions are told. Left out, one with a usual name.
        labels: The model's name for each of the data's labels, where they differ.
        seed: Seeds the methods that draw samples.
        device: Where the model runs: `auto`, `cpu`, `cuda` or `mps`.
        threshold: The score from which the model gives a label. One number is for the second of two classes, or for
            every label of a multi-label model. A dict names the labels. Left out, the model's own rule.
        revision: The branch, tag or commit of a hub name. Left out, the main branch.

    Returns:
        A table with a row for each text and method, which `show` draws. A method that the model cannot run is left
        out, with a logged warning, and so is a text that an endpoint does not answer.
    """
    request = ModelRequest(model, device, threshold, revision)
    return explain_verb.explain(request, texts, methods, precision, target, level, seed, label, labels)


def prompted(
    model: Any,
    template: str,
    labels: Sequence[Any] | None = None,
    *,
    system: str | None = None,
    prefill: str = "",
    max_tokens: int = 64,
    device: Device = "auto",
    revision: str | None = None,
    url: str | None = None,
    key_variable: str | None = None,
    max_calls: int = 2000,
    top_logprobs: int | None = None,
    timeout: float = 60,
    extra_body: Mapping[str, Any] | None = None,
) -> Subject:
    """Puts a language model behind a prompt, to give to `explain` or `audit` as their model.

    Args:
        model: A hub name, a folder or a `(model, tokenizer)` pair. With `url`, the server's name for its model.
        template: The user's turn, with `{text}`, and `{text_pair}` for pairs. All other braces are text.
        labels: The replies that count as classes. Left out, the log-probability of the model's own answer is explained.
        system: A system message. For a model without a system role, it goes before the user's turn.
        prefill: The start of the reply, written for the model.
        max_tokens: The most tokens in the model's own answer, where there are no `labels`.
        device: Where a model without a `url` runs: `auto`, `cpu`, `cuda` or `mps`.
        revision: The branch, tag or commit of a hub name. Left out, the main branch.
        url: The address of an OpenAI-compatible endpoint, up to `/chat/completions`. It needs `labels`.
        key_variable: The environment variable that holds the endpoint's key.
        max_calls: The most calls to the endpoint, over all uses of this subject. Work that would take more is refused.
        top_logprobs: How many tokens the endpoint lists at each step. Left out, 20, or 5 if it refuses that many.
        timeout: Seconds to wait for the endpoint.
        extra_body: Further fields for each request, such as those that switch thinking off or pin a provider.

    Returns:
        The prompted model, which takes texts as any other model does.
    """
    check_choice("device", device, Device)
    prompt = Prompt(template, system)
    if url is None:
        if key_variable or top_logprobs is not None or extra_body:
            raise PlantedError("`key_variable`, `top_logprobs` and `extra_body` are for an endpoint. Give its `url`.")
        if max_tokens < 1:
            raise PlantedError("An answer needs a token. Raise `max_tokens`.")
        language_model = PromptedModel(open_causal(model, device, revision), prompt, prefill)
        if labels is None:
            return Answering(language_model, max_tokens)
        return Classifying(language_model, labels)

    if labels is None or prefill:
        raise PlantedError("An endpoint cannot score a reply that is written for it. Give `labels`, and no `prefill`.")
    if revision is not None:
        raise PlantedError("An endpoint chooses its model's revision itself. Leave `revision` out.")
    if top_logprobs is not None and not (isinstance(top_logprobs, int) and top_logprobs >= 0):
        raise PlantedError(f"`top_logprobs` is {top_logprobs!r}. Give a whole number, such as 5.")
    settings = {"url": url, "model": model, "key_variable": key_variable, "timeout": timeout, "extra_body": extra_body}
    endpoint = Endpoint(check(Helper, settings, "the options"), top_logprobs=top_logprobs)
    return Served(endpoint, prompt, labels, max_calls)


def show(table: Any) -> View:
    """Draws each text of an attribution table as a heat map, and charts the words that drive each class.

    Args:
        table: What `explain` returned, also as a DataFrame or as the path of a Parquet file.

    Returns:
        The heat maps. A notebook shows them, and their `save(path)` writes an HTML page.
    """
    if isinstance(table, str | os.PathLike):
        if not Path(table).is_file():
            raise PlantedError(f"There is no file {table}. Give what planted.explain returns, or its Parquet file.")
        table = read_table(Path(table))
    elif hasattr(table, "iloc"):  # a DataFrame, recognised without importing pandas
        table = pa.Table.from_pandas(table)
    return View(table)


def compare(
    model: Any,
    data: Any,
    methods: str | Iterable[str] | None = None,
    *,
    budget: int | None = None,
    plant: PlantingChoice = "auto",
    seeds: int | None = None,
    examples: int | None = None,
    words: int | None = None,
    lessons: int | None = None,
    epochs: int = sizes.MAX_EPOCHS,
    trials: int | None = None,
    max_drift: float = sizes.MAX_DRIFT,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    reading: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: Device = "auto",
    threshold: Threshold = None,
    revision: str | None = None,
) -> CompareResult:
    """Plants known rules in a model, and says which salience methods find them. Nothing is changed or cached.

    Args:
        model: Anything that `explain` takes. Only a classifier with trainable weights gets a verdict.
        data: A path, a DataFrame, a `datasets.Dataset` or a list of texts. Labels are optional.
        methods: The methods to compare. Left out, those of the default experiment.
        budget: The most tokens that the model reads. It sets the five sizes below that are left out. Left out itself,
            it follows from the model's size.
        plant: What is trained: an `adapter` on the planted words with their embeddings, those `embeddings` alone, or
            all `weights` of a copy for each seed. `auto` takes `weights` for a very small model, and else `adapter`.
        seeds: How often rules are planted, each time in other words. With fewer than five, no winner is named.
        examples: The most texts that a method explains for each seed.
        words: Texts are cut to this many words.
        lessons: The number of planted training examples: in all, or with `weights` in an epoch.
        epochs: With `weights`, the most epochs that a copy trains for.
        trials: For each kind of rule, the number of texts on which the model is checked to follow it.
        max_drift: With `weights`, the largest share of the model's predictions that a copy may change.
        text: The text column, or two for pairs. Left out, it is guessed.
        label: The label column. Left out, it is guessed.
        reading: Further keys of a config's data set, such as `encoding`, `sheet`, `header` or `missing`.
        seed: The first seed. It also seeds the split.
        device: Where the model runs: `auto`, `cpu`, `cuda` or `mps`.
        threshold: The score from which the model gives a label, as in `explain`.
        revision: The branch, tag or commit of a hub name. Left out, the main branch.

    Returns:
        The comparison. It has the `verdict`, `explain` takes it as its `methods`, and `save(folder)` writes its report.
    """
    request = compare_verb.CompareRequest(
        ModelRequest(model, device, threshold, revision),
        DataRequest(data, text, label, seed, reading or {}),
        methods=methods,
        plant=plant,
        wishes=Wishes(budget, seeds, examples, words, lessons, trials),
        epochs=epochs,
        max_drift=max_drift,
    )
    return compare_verb.compare(request)


def audit(
    model: Any,
    data: Any,
    cues: Any = (),
    *,
    only: bool = False,
    budget: int | None = None,
    gate: bool = False,
    encoder: str = "english",
    method: Any = None,
    accept: Any = (),
    limit: float = sizes.LIMIT,
    labels: Mapping[Any, str] | None = None,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    reading: Mapping[str, Any] | None = None,
    examples: int | None = None,
    trials: int | None = None,
    screen: int = sizes.SCREEN,
    seed: int = 0,
    device: Device = "auto",
    threshold: Threshold = None,
    revision: str | None = None,
    results: str | os.PathLike[str] | None = None,
) -> AuditResult:
    """Finds what a model has latched on to. The result's `gate()` says whether the model passes.

    After Ctrl-C it returns what is known by then, marked incomplete.

    Args:
        model: Anything that `explain` takes. With None, the data is audited alone, through a quick linear model.
        data: A path, a DataFrame, a `datasets.Dataset` or a list of texts. With a model, labels are optional.
        cues: Names of families, files of cues, audits, or a dict of your own families' names and terms.
        only: Tests the named cues, and skips the search.
        budget: The most tokens that the model reads. Left out, a few minutes' worth for a model of its size.
        gate: Without a budget, goes on at once until the gate is decided, as the result's `gate()` would later.
        encoder: Tells what words mean: `english`, `multilingual`, or a sentence encoder's hub name or folder.
        method: An explanation method, or a verdict. Its heat maps add candidates to the search.
        accept: A file or a list of legitimate cues.
        limit: The share of predictions that a cue may flip and be clear.
        labels: The model's name for each of the data's labels.
        text: The text column, or two for pairs. Left out, it is guessed.
        label: The label column. Left out, it is guessed.
        reading: Further keys of a config's data set, such as `encoding`, `sheet`, `header` or `missing`.
        examples: The most texts in each half of the corpus.
        trials: The most texts in each test of a cue.
        screen: How many of the commonest words the search tries.
        seed: Seeds the split and all draws.
        device: `auto`, `cpu`, `cuda` or `mps`.
        threshold: As in `explain`.
        revision: As in `explain`.
        results: A folder that keeps a network's answers for a later run. Left out, they go into the user's cache.
    """
    request = audit_verb.AuditRequest(
        ModelRequest(model, device, threshold, revision),
        DataRequest(data, text, label, seed, reading or {}),
        cues=cues,
        only=only,
        budget=budget,
        gate=gate,
        has_baseline=gate,  # the result may yet be compared with one
        encoder=encoder,
        method=method,
        accept=accept,
        limit=limit,
        labels=labels,
        examples=examples,
        trials=trials,
        screen=screen,
        results=None if results is None else Path(results),
    )
    return audit_verb.audit(request)


def repair(
    model: Any,
    data: Any,
    cues: Any,
    *,
    accept: str | os.PathLike[str] | Iterable[str] | None = None,
    strategies: Sequence[str] | None = None,
    steps: int = sizes.STEPS,
    test: str | os.PathLike[str] | None = None,
    labels: Mapping[Any, str] | None = None,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    reading: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: Device = "auto",
    threshold: Threshold = None,
    revision: str | None = None,
) -> RepairResult | UnprovedResult:
    """Takes cues out of the data, teaches a copy of the model to ignore them, and proves whether that worked.

    Args:
        model: Anything that `explain` takes. A transformer is fine-tuned, and a scikit-learn model is fitted anew. For
            any other, only the data is repaired. Nothing is cached.
        data: A path, a DataFrame, a `datasets.Dataset` or a list of texts. Labels are optional.
        cues: Names of families, files of cues, audits, or a dict of your own families' names and terms.
        accept: Words to leave alone, as a list or a file with one on each line.
        strategies: Some of `embeddings`, `distillation`, `augmentation`, `reweighting` and `guided`. The first is tried
            first, and the others only if it is not enough.
        steps: Training steps, of 32 texts each.
        test: A file of texts for the proof. Left out, a part of `data`.
        labels: The model's name for each of the data's labels.
        text: The text column, or two for pairs. Left out, it is guessed.
        label: The label column. Left out, it is guessed.
        reading: Further keys of a config's data set, such as `encoding`, `sheet`, `header` or `missing`.
        seed: Seeds the split and all draws.
        device: `auto`, `cpu`, `cuda` or `mps`.
        threshold: As in `explain`. The saved model keeps it.
        revision: As in `explain`.
    """
    request = repair_verb.RepairRequest(
        ModelRequest(model, device, threshold, revision),
        DataRequest(data, text, label, seed, reading or {}, test),
        cues=cues,
        strategies=strategies,
        steps=steps,
        labels=labels,
        accept=accept,
    )
    return repair_verb.repair(request)


def diff(
    old: Any,
    new: Any,
    data: Any,
    cues: Any = (),
    *,
    budget: int | None = None,
    labels: Mapping[Any, str] | None = None,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    reading: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: Device = "auto",
    threshold: Threshold = None,
    old_threshold: Threshold = None,
    revision: str | None = None,
    old_revision: str | None = None,
) -> DiffResult:
    """Compares two models text by text, and says what got worse.

    Args:
        old: The model to compare against, in any form that `explain` takes.
        new: The other model. It needs the same labels, in any order.
        data: A path, a DataFrame, a `datasets.Dataset` or a list of texts. Without labels, a change counts as a loss.
        cues: As in `audit`. The rows that hold them become groups, and each model's reliance on them is tested.
        budget: The most tokens for each model's tests of the cues. Left out, an audit's usual budget.
        labels: The old model's name for each of the data's labels.
        text: The text column, or two for pairs. Left out, it is guessed.
        label: The label column. Left out, it is guessed.
        reading: Further keys of a config's data set, such as `encoding`, `sheet`, `header` or `missing`.
        seed: Seeds the tests of the cues.
        device: `auto`, `cpu`, `cuda` or `mps`.
        threshold: As in `explain`, for both models.
        old_threshold: The old model's, where that is another.
        revision: As in `explain`, for the new model.
        old_revision: The same for the old model.

    Returns:
        The result, whose `gate(limit)` says whether any class or group has lost more than the limit.
    """
    request = diff_verb.DiffRequest(
        old=ModelRequest(old, device, threshold if old_threshold is None else old_threshold, old_revision),
        new=ModelRequest(new, device, threshold, revision),
        data=DataRequest(data, text, label, seed, reading or {}),
        cues=cues,
        budget=budget,
        labels=labels,
    )
    return diff_verb.diff(request)
