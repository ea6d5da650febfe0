"""The verbs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa

from planted.auditing import findings
from planted.auditing.outcomes import Asker
from planted.auditing.result import AuditResult
from planted.config.auditing import Auditing, Repairing
from planted.config.load import as_name, check
from planted.config.methods import group_methods
from planted.config.parts import Dataset
from planted.config.schema import Device, Precision
from planted.config.sizes import EXAMPLES, LESSONS, MAX_DRIFT, MAX_EPOCHS, SEEDS, TRIALS, WORDS
from planted.config.studies import Helper
from planted.config.verbs import Compare
from planted.data.columns import Sheet
from planted.data.corpus import Corpus, read_corpus
from planted.data.frames import rows_of, sheet_of
from planted.data.lists import accepted, named_cues
from planted.data.split import halves, thirds
from planted.data.verdicts import method_of
from planted.errors import PlantedError, suggest
from planted.methods.run import Explainer
from planted.methods.table import join
from planted.metrics.doubts import doubts
from planted.models.batcher import CHUNK
from planted.models.encoding import Level
from planted.models.precision import frozen
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.endpoint import Endpoint
from planted.models.subjects.load import open_causal, opened, where
from planted.models.subjects.prompted import Answering, Classifying, Prompt, Speaker
from planted.models.subjects.served import Served
from planted.models.subjects.subject import Subject
from planted.models.subjects.targets import Wanted
from planted.pipeline.audit import EXPLAINED
from planted.pipeline.jobs import versions
from planted.progress import bar, log, warn_of
from planted.repairing.course import Course, choose, trainable
from planted.repairing.proof import prove
from planted.repairing.result import RepairResult
from planted.report.heat import View
from planted.report.page import Shell
from planted.shortcuts.teaching import copyable, why_no_copy
from planted.store.files import read_table, record_of, with_record
from planted.studies.shortcuts import compare as comparison
from planted.studies.shortcuts.compare import CompareResult


def explain(
    model: Any,
    texts: str | Iterable[str | Sequence[str]],
    methods: Any = "sieve",
    precision: Precision = "auto",
    *,
    target: Wanted = None,
    level: Level = "token",
    seed: int = 0,
    device: Device = "auto",
) -> pa.Table:
    """Scores each token, word or sentence of each text.

    Args:
        model: A hub name, a folder, a `(model, tokenizer)` pair, a transformers pipeline, a scikit-learn model, a
            `prompted` model, a function from a list of texts to a row of probabilities or one number for each, or a
            `module:name` that is or builds one of these. It is left unchanged.
        texts: Strings, pairs of strings, or a table with a column of them.
        methods: Method names, such as `grad-l2-logit` or `lime-erase-1000`, or a verdict: what `compare` returned or
            saved.
        precision: `auto`, `fp32` or `bf16`.
        target: A label by name or index, or two to set against each other. Left out, the predicted one.
        level: `token`, `word` or `sentence`.
        seed: For the methods that sample.
        device: `auto`, `cpu`, `cuda` or `mps`.

    Returns:
        A row for each text and method. A method that the model cannot run is left out, with a logged warning.
    """
    _check(precision=(precision, Precision), device=(device, Device), level=(level, Level))
    several = isinstance(methods, Iterable) and not isinstance(methods, str)
    rows, names = rows_of(texts), [*map(method_of, methods if several else ["sieve" if methods is None else methods])]
    if not rows or not group_methods(names):
        raise PlantedError("There is nothing to do. Give at least one text and one method.")
    with opened(model, device) as subject, bar(len(rows), "texts") as shown:
        explainer, parts = Explainer(subject, names, seed, precision, target, level), []
        subject.expect(explainer.most_passes(rows))
        for start in range(0, len(rows), CHUNK):
            parts.append(explainer.explain(chunk := rows[start : start + CHUNK], start))
            shown.update(len(chunk))
    record = record_of(table := join(parts))
    for name, reason in record["skipped"].items():
        log.warning("skipped %s: %s", name, reason)
    for name, doubt in doubts([table]).items():
        log.warning("do not rely on %s for %d of %d text(s). It is %s.", name, doubt.texts, len(rows), doubt.reason)
    if record["truncated"]:
        log.warning("cut %d text(s) to the number of tokens that the model takes", record["truncated"])
    return with_record(table, record | {"seed": seed, "level": level, "device": where(subject), "versions": versions()})


def prompted(
    model: Any,
    template: str,
    labels: Sequence[Any] | None = None,
    *,
    system: str | None = None,
    prefill: str = "",
    max_tokens: int = 64,
    device: Device = "auto",
    url: str | None = None,
    key_variable: str | None = None,
    max_calls: int = 2000,
) -> Subject:
    """A language model behind a prompt, to give to `explain` or `audit` as their model.

    Args:
        model: A hub name, a folder or a `(model, tokenizer)` pair. With `url`, the server's name for its model.
        template: The user's turn, with `{text}`, and `{text_pair}` for pairs. All other braces are text.
        labels: The replies that count. Left out, the log-probability of the model's own answer is explained.
        system: A system message.
        prefill: The start of the reply, written for the model.
        max_tokens: Of its own answer.
        device: For a model that is loaded here.
        url: An OpenAI-compatible endpoint, up to `/chat/completions`. It needs `labels`.
        key_variable: The environment variable that holds the endpoint's key.
        max_calls: To the endpoint, over all uses of this subject. Work that is expected to take more is refused.
    """
    _check(device=(device, Device))
    prompt = Prompt(template, system)
    if url is not None:
        if labels is None or prefill:
            raise PlantedError(
                "An endpoint cannot score a reply that is written for it. Give `labels`, and no `prefill`."
            )
        settings = check(Helper, {"url": url, "model": model, "key_variable": key_variable}, "the options")
        return Served(Endpoint(settings), prompt, labels, max_calls)
    if max_tokens < 1:
        raise PlantedError("An answer needs a token. Raise `max_tokens`.")
    speaker = Speaker(open_causal(model, device), prompt, prefill)
    return Answering(speaker, max_tokens) if labels is None else Classifying(speaker, labels)


def show(table: Any) -> View:
    """Heat maps of what `explain` returned, also as a DataFrame or a Parquet file. `save(path)` writes a page."""
    if isinstance(table, str | os.PathLike):
        if not Path(table).is_file():
            raise PlantedError(f"There is no file {table}. Give what planted.explain returns, or its Parquet file.")
        table = read_table(Path(table))
    return View(pa.Table.from_pandas(table) if hasattr(table, "iloc") else table)


def compare(
    model: Any,
    data: Any,
    methods: str | Iterable[str] | None = None,
    *,
    seeds: int = SEEDS,
    examples: int = EXAMPLES,
    words: int = WORDS,
    lessons: int = LESSONS,
    epochs: int = MAX_EPOCHS,
    trials: int = TRIALS,
    max_drift: float = MAX_DRIFT,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    reading: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: Device = "auto",
) -> CompareResult:
    """Teaches copies of a model known rules, and says which methods find them.

    The options are those of `planted compare`, and nothing is cached. `model` and `data` are as in `audit`.
    """
    corpus, dataset = _read(data, text, label, seed, reading)
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else "model"
    settings = {"study": "compare", "name": "compare", "model": as_name(Path(name).name), "dataset": dataset, "out": ""}
    settings |= {"seeds": [*range(seed, seed + seeds)], "examples": examples, "epochs": epochs, "max_drift": max_drift}
    settings |= {"battery": {"words": words, "lessons": lessons, "trials": trials}, "device": device}
    config = check(Compare, settings | ({} if methods is None else {"methods": methods}), "the options")
    with opened(model, device) as subject, bar(None, "passes"):
        if answer := answer_without_copies(subject, config.model):
            return answer
        splits = thirds(corpus, dataset)
        facts = {"summary": corpus.summary(), "sizes": {name: len(rows) for name, rows in splits.items()}}
        return comparison.compare(frozen(copyable(subject)), splits, facts, config, versions())


def answer_without_copies(subject: Subject, name: str) -> CompareResult | None:
    """None, if the subject can be copied and taught."""
    reason, shell = why_no_copy(subject), Shell("planted.studies.shortcuts", versions=versions())
    return comparison.without_copies(name, subject.architecture, reason, shell) if reason else None


def audit(
    model: Any,
    data: Any,
    cues: Any = (),
    *,
    only: bool = False,
    method: Any = None,
    accept: Any = (),
    limit: float = 0.1,
    labels: Mapping[Any, str] | None = None,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    reading: Mapping[str, Any] | None = None,
    examples: int = 2000,
    trials: int = 1000,
    screen: int = 6000,
    seed: int = 0,
    device: Device = "auto",
) -> AuditResult:
    """Finds what a model has latched on to. The options are those of `planted audit`, and nothing is cached.

    Args:
        model: Anything that `explain` takes.
        data: A path, a DataFrame, a `datasets.Dataset` or a list of texts. Labels are optional.
        cues: Names of families, files of cues, audits, or a dict of your own families' names and terms.
        method: Proposes candidates: a name, or a verdict. Left out, the gradient norm where there is one.
        accept: A file or a list of legitimate cues.
        limit: The share of predictions that a cue may flip and be clear.
        labels: The model's name for each of the data's labels.
        reading: Further keys of a config's data set, such as `encoding`, `sheet`, `header` or `missing`.
    """
    _check(device=(device, Device))
    given = {"only": only, "accepted": accepted(accept), "limit": limit, "trials": trials, "screen": screen}
    options = check(Auditing, named_cues(cues) | given | {"labels": labels or {}, "seed": seed}, "the options")
    corpus, dataset = _read(data, text, label, seed, {"keep_variants": True, **(reading or {})})
    splits = halves(corpus, dataset, max(examples, 10))
    with opened(model, device) as subject, bar(None, "passes"):
        ask, salient = Asker(frozen(subject)), []
        if (method or isinstance(subject, Classifier)) and not only:
            explainer = Explainer(subject, [method_of(method or "grad-l2-logit")], seed, "fp32", level="word")
            table = explainer.explain(splits["search"][:EXPLAINED], 0)
            for name, reason in record_of(table)["skipped"].items() if method else ():
                raise PlantedError(f"The method {name} cannot run here: {reason}. Name another as 'method'.")
            salient = table.to_pylist()
        found = findings.audit(ask, splits, corpus.summary(), options, salient)
    return AuditResult(found, Shell("planted.auditing", versions=versions()))


def repair(
    model: Any,
    data: Any,
    cues: Any,
    *,
    strategies: Sequence[str] | None = None,
    steps: int = 600,
    labels: Mapping[Any, str] | None = None,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    reading: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: Device = "auto",
) -> RepairResult:
    """Teaches a copy of a transformer to ignore the cues, and proves whether that worked. The rest is as in `audit`."""
    _check(device=(device, Device))
    given = {"steps": steps, "labels": labels or {}, "seed": seed} | ({"strategies": strategies} if strategies else {})
    options = check(Repairing, named_cues(cues) | given, "the options")
    corpus, dataset = _read(data, text, label, seed, reading)
    splits, facts = thirds(corpus, dataset), corpus.summary()
    with opened(model, device) as original, bar(None, "passes"):
        course = Course(frozen(trainable(original)), splits, facts, options)
        trials = [course.train(name, "trial")[1] for name in options.strategies]
        after, twin, control = (course.train(choose(trials), part)[0] for part in ("repaired", "twin", "control"))
        models = {"before": original, "after": after, "held_out": twin, "control": control}
        proof = prove({side: Asker(each) for side, each in models.items() if each}, splits, facts, options, trials)
    return RepairResult(proof, after, model, Shell("planted.repairing", versions=versions()))


def _read(
    data: Any, text: str | Sequence[str] | None, label: str | None, seed: int, reading: Mapping[str, Any] | None
) -> tuple[Corpus, Dataset]:
    is_file = isinstance(data, str | os.PathLike)
    given = {
        "name": "data",
        "path": os.fspath(data) if is_file else "the table",
        "text": text,
        "label": label,
        **(reading or {}),
    }
    dataset, sheet = check(Dataset, given | {"split_seed": seed}, "the options"), None if is_file else sheet_of(data)
    if not is_file and sheet is None:
        columns = [list(each) for each in zip(*(row.texts for row in rows_of(data)), strict=False)] or [[]]
        sheet = Sheet(["text", "text_pair"][: len(columns)], columns)
    corpus = read_corpus(dataset, need_labels=False, given=sheet)
    warn_of(str(dataset.path), corpus.warnings)
    return corpus, dataset


def _check(**options: tuple[Any, Any]) -> None:
    for name, (value, valid) in options.items():
        if value not in get_args(valid):
            raise PlantedError(f"'{value}' is no {name}. {suggest(str(value), get_args(valid))}")
