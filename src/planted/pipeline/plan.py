"""An experiment as a list of jobs, and the jobs that any study may need. Imports nothing heavy."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from planted.config.load import as_name
from planted.config.methods import Method, group_methods
from planted.config.parts import Dataset, Model
from planted.config.schema import Audit, Config
from planted.errors import PlantedError
from planted.pipeline.jobs import Job
from planted.pipeline.paths import content_digest, existing, folder_digest, is_hub_name, remembered_digest, size_of
from planted.store.files import digest
from planted.store.fingerprint import function_fingerprint, stage_fingerprint

Run = dict[str, Any]  # its dataset, shortcut, model and seed, and the names of its artifacts
MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin", ".codes", ".jinja")


@dataclass(frozen=True)
class Source:
    """What a job starts from: a download, which is an input, or the user's files, which are known by their content."""

    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)

    def __or__(self, other: "Source") -> "Source":
        return Source(self.settings | other.settings, self.inputs | other.inputs, self.context | other.context)


class Plan:
    def __init__(self, config: Config | Audit) -> None:
        self.config = config
        self.results = Path(os.path.expanduser(config.results)).as_posix()
        self.jobs: dict[str, Job] = {}
        self.manifest = Path(self.results, "reports", config.name, "manifest.json")
        self.out = Path(config.out) if isinstance(config, Audit) else self.manifest.parent
        self.hardware = config.model_dump(include={"device", "threads", "token_budget", "gpu_jobs"})
        if re.search(r"[{}]", self.results):
            raise PlantedError("Snakemake reads braces in a path as wildcards. Remove them from 'results'.")

    def add(
        self,
        rule: str,
        stage: str,
        pattern: str,
        settings: dict[str, Any],
        inputs: dict[str, str] | None = None,
        context: dict[str, Any] | None = None,
        modules: Sequence[str] = (),
    ) -> str:
        """Plans a job and returns its output: `pattern`, with a hash of the settings and the inputs in place of `*`.

        `stage` is a `module:function` under planted, and `modules` are those that it loads by name.
        """
        stage = f"planted.{stage}"
        output = pattern.replace("*", digest([settings, inputs or {}]))
        code = stage_fingerprint(stage, *modules)
        self.jobs[output] = Job(rule, stage, self.results, output, settings, inputs or {}, code, context or {})
        return output

    def fetch(self, kind: str, name: str, wanted: dict[str, Any]) -> str:
        return self.add("fetch", f"stages.fetch:{kind}", f"downloads/{name}-*", wanted)

    def corpus(self, dataset: Dataset, stage: str | None = None, **more: Any) -> str:
        stage = stage or ("stages.corpus:annotated" if dataset.has_rationales else "stages.corpus:plain")
        places = {"name", "path", "train", "validation", "test", "eraser", "spanex"}
        settings = dataset.model_dump(exclude_none=True, exclude=places)
        settings["files"] = {
            split: remembered_digest(existing(path, dataset.name)) for split, path in dataset.files.items()
        }
        inputs = {}
        if dataset.hub:
            wanted = dataset.model_dump(exclude_none=True, include={"hub", "subset", "revision"})
            if Path(dataset.hub).is_dir():
                wanted["files"] = folder_digest(Path(dataset.hub).rglob("*"), Path(dataset.hub))
            inputs["fetched"] = self.fetch("dataset", as_name(dataset.hub), wanted)
        if dataset.eraser and re.match("https?://", dataset.eraser):
            inputs["fetched"] = self.fetch("url", dataset.name, {"url": dataset.eraser})
        elif dataset.eraser:
            settings["eraser"] = content_digest(dataset.eraser, dataset.name)
        context = {"dataset": dataset.model_dump(exclude_none=True), "bytes": size_of(dataset)}
        return self.add("corpus", stage, f"corpora/{dataset.name}-*", settings | more, inputs, context)

    def model_source(self, name: str | None, revision: str | None = None) -> Source:
        """`name` is a hub name, a model folder or a GloVe file."""
        if name is None:
            return Source()
        path = Path(name).expanduser()
        if path.is_file():
            return Source({"source": remembered_digest(path)}, {}, {"source": str(path)})
        if path.is_dir():
            if not any((path / settings).exists() for settings in ("config.json", "lstm.json")):
                raise PlantedError(f"The folder {name} has no config.json. Write the model there with save_pretrained.")
            files = [file for file in path.iterdir() if file.suffix in MODEL_FILES]
            return Source({"source": folder_digest(files, path)}, {}, {"source": str(path)})
        if not is_hub_name(name):
            raise PlantedError(f"{name} does not exist, and is no hub name. Paths start from {Path.cwd()}.")
        wanted = {"hub": name, "revision": revision}
        return Source({}, {"source": self.fetch("model", as_name(name), wanted)}, {})

    def trainable(self, model: Model) -> Source:
        """A model's source, with its settings."""
        for key in "pretrained", "fine_tuned":
            if Path(getattr(model, key) or "").is_file():
                raise PlantedError(f"'{key}' of model '{model.name}' is a file. Give the folder that holds it.")
        source = self.model_source(model.source, model.revision)
        places = {"name", "pretrained", "fine_tuned", "embeddings", "revision"}
        settings = model.model_dump(exclude_none=True, exclude=places)
        context = {"model": model.model_dump(exclude_none=True), **source.context, **self.hardware}
        return Source({"model": settings, **source.settings}, source.inputs, context)

    def clean_checkpoint(self, dataset: str, corpus: str, model: Source, seed: int) -> str:
        """The model trained on the corpus as it is or, if it is fine-tuned already, fitted to the corpus's labels."""
        given = model.context["model"]
        stage, more = ("stages.train:adopt", {"adopted": True}) if "fine_tuned" in given else ("stages.train:clean", {})
        folder = f"checkpoints/{dataset}/clean/{given['name']}/seed{seed}-*"
        settings, inputs = model.settings | {"seed": seed} | more, model.inputs | {"corpus": corpus}
        return self.add("train", stage, folder, settings, inputs, model.context)

    def measure(
        self, stage: str, run: Run, name: str, settings: dict[str, Any], inputs: dict[str, str], **more: Any
    ) -> str:
        """Plans a table that is made with a run's checkpoint, which the stage finds as its input `source`."""
        context = {"model": self.jobs[run["checkpoint"]].context.get("model", {}), **self.hardware}
        settings, inputs = settings | {"seed": run["seed"]}, inputs | {"source": run["checkpoint"]}
        pattern = f"measurements/{run_folder(run)}/{name}-*.parquet"
        return self.add("measure", stage, pattern, settings, inputs, context, **more)

    def predictions(self, run: Run) -> str:
        return self.measure("stages.measure:predictions", run, "predictions", {}, {"rows": run["corpus"]})

    def conclude(self, package: str, runs: list[Run], read: str, tables: str, pages: str = "findings.json") -> None:
        """Plans `score` and `report`, with the modules of those names in `package`.

        `read` lists the keys of a run whose artifacts they read. `tables` and `pages` list what they write.
        """
        entries = [run[key] for run in runs for key in read.split() if key in run]
        files = [file for entry in entries for file in ([entry] if isinstance(entry, str) else entry)]
        manifest = {"config": self.config.model_dump(), "runs": runs, "artifacts": sorted(self.jobs)}
        self.stamp = f"reports/{self.config.name}/.stamp-{digest(manifest)}"
        self.tables = [self.out / f"{name}.parquet" for name in tables.split()]
        self.pages = [self.out / name for name in ("index.html", *pages.split())]
        context = {"package": package, "out": str(self.out), "tables": tables.split()}
        scores, inputs = f"{self.stamp}.scores", {file: file for file in files}
        self.add("score", "stages.conclude:score", scores, manifest, inputs, context, [f"{package}.score"])
        inputs = {"scores": scores}
        self.add("report", "stages.conclude:report", f"{self.stamp}.report", {}, inputs, context, [f"{package}.report"])

    def attributions(self, run: Run, rows: str, examples: dict[str, int], name: str = "test") -> list[str]:
        """Plans a file for each group of methods and number of `examples`, on the split `name` in the folder `rows`."""
        inputs = {"source": run["checkpoint"], "rows": rows}
        model = Source({}, inputs, {"model": self.jobs[run["checkpoint"]].context["model"]})
        folder, prefix = f"attributions/{run_folder(run)}", "" if name == "test" else f"{name}-"
        files = []
        for count in sorted(set(examples.values()), reverse=True):
            part = {"file": f"{name}.parquet", "examples": count, "seed": run["seed"]}
            for group, methods in group_methods(method for method in examples if examples[method] == count).items():
                files.append(self.explain(folder, prefix + group, methods, part, model))
        return files

    def explain(self, folder: str, group: str, methods: list[Method], rows: dict[str, Any], model: Source) -> str:
        """Plans one group's attributions. `rows` names the `file`, the number of `examples` and the `seed`."""
        settings = {"methods": [method.name for method in methods], "precision": self.config.precision, **rows}
        settings |= function_setting(methods[0])
        every, context, modules = settings | model.settings, model.context | self.hardware, [methods[0].module]
        count, size = rows["examples"], self.config.shard_examples

        def add(pattern: str, **part: int) -> str:
            return self.add("explain", "stages.explain:explain", pattern, every | part, model.inputs, context, modules)

        if count <= size:
            return add(f"{folder}/{group}-*.parquet")
        ends = {at: min(at + size, count) for at in range(0, count, size)}
        shards = {f"{at:09}": add(f"{folder}/{group}.from{at}-*.parquet", start=at, examples=ends[at]) for at in ends}
        return self.add("merge", "stages.merge:merge", f"{folder}/{group}.all-*.parquet", settings, shards)


def make_plan(config: Config | Audit) -> Plan:
    plan, module = Plan(config), "pipeline.audit" if isinstance(config, Audit) else f"studies.{config.study}.plan"
    resolve_name(f"planted.{module}:add_jobs")(plan, config)
    return plan


def function_setting(method: Method) -> dict[str, Any]:
    """The setting by which editing a user's function reruns it."""
    target = method.options.get("target")
    return {"function": [target, function_fingerprint(target)]} if target else {}


def run_folder(run: Run) -> str:
    """Where the files that belong to a run's checkpoint lie, under `attributions` and `measurements`."""
    return run["checkpoint"].partition("/")[2]
