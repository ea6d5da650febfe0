"""An experiment as a list of jobs, and the jobs that any study may need. Imports nothing heavy."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from planted.config.methods import Method, group_methods
from planted.config.parts import Dataset, Model
from planted.config.section import as_name
from planted.config.verbs import AnyConfig
from planted.data.limits import check_files
from planted.errors import PlantedError, about
from planted.pipeline.clean import named_artifacts
from planted.pipeline.jobs import Job
from planted.pipeline.paths import Kind, content, existing, is_hub_name, size_of
from planted.pipeline.spellings import spellings
from planted.store.files import digest
from planted.store.fingerprint import package_state, stage_fingerprint
from planted.store.folders import files_at
from planted.store.user_code import UserCode

Run = dict[str, Any]  # TRANSITIONAL: the studies are moving to planted.store.runs.Run
_PLANNERS = {
    "audit": "pipeline.audit:audit",
    "repair": "pipeline.audit:repair",
    "compare": "studies.shortcuts.plan:add_jobs",
}


@dataclass(frozen=True)
class Source:
    """What a job starts from: a download, which is an input, or the user's files, which are known by their content."""

    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)

    def __or__(self, other: "Source") -> "Source":
        return Source(self.settings | other.settings, self.inputs | other.inputs, self.context | other.context)


class Plan:
    def __init__(self, config: AnyConfig) -> None:
        self.config = config
        self.results = Path(os.path.expanduser(config.results)).as_posix()
        self.jobs: dict[str, Job] = {}
        self.manifest = Path(self.results, "reports", config.name, "manifest.json")
        self.out = self.manifest.parent
        self.hardware = config.model_dump(include={"device", "threads", "token_budget", "gpu_jobs"})
        self._package = package_state()
        self._reads: set[tuple[Kind, str, str]] = set()
        self._first_format: dict[str, str] = {}  # a function's fingerprint: the one that format 1 gave it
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
        stage, inputs, written = f"planted.{stage}", inputs or {}, json.dumps(settings)
        reads = sorted(read for read in self._reads if f'"{read[2]}"' in written)
        code = stage_fingerprint(stage, *modules)
        job = Job(
            rule,
            stage,
            self.results,
            "",
            settings,
            inputs,
            code,
            context or {},
            [*modules],
            reads,
            package=self._package,
        )
        for _, _, new in reads:
            written = written.replace(f'"{new}"', f'"{self._first_format.get(new, new)}"')
        alike = [*spellings(job)]
        # Equal settings get one name: any that is in use already, or else that of the shortest spelling.
        named = {pattern.replace("*", digest([each, inputs])): each for each in [settings, *alike, json.loads(written)]}
        in_use = (
            name for name in named if len(named) > 1 and (name in self._named or Path(self.results, name).exists())
        )
        output = next(in_use, pattern.replace("*", digest([alike[0], inputs])))
        self.jobs[output] = replace(job, output=output, settings=named[output])
        return output

    @cached_property
    def _named(self) -> set[str]:
        """These keep a name in use while its artifact is being made again."""
        return named_artifacts(Path(self.results), strict=False)

    def content(self, kind: Kind, name: str | Path) -> str:
        """A setting that stands for the user's files. Each job that gets it checks that they are still the same."""
        self._reads.add((kind, str(name), found := content(kind, str(name))))
        return found

    def function(self, method: Method) -> dict[str, Any]:
        """The setting by which editing a user's function reruns it."""
        if not (target := method.options.get("target")):
            return {}
        found, code = self.content("function", target), UserCode(target)
        self._first_format[found] = found if code.files else code.first_format()
        return {"function": [target, found]}

    def fetch(self, kind: str, name: str, wanted: dict[str, Any]) -> str:
        return self.add("fetch", f"stages.fetch:{kind}", f"downloads/{name}-*", wanted)

    def corpus(self, dataset: Dataset, stage: str | None = None, **more: Any) -> str:
        stage = stage or ("stages.corpus:annotated" if dataset.has_rationales else "stages.corpus:plain")
        places = {"name", "path", "train", "validation", "test", "eraser", "spanex"}
        settings = dataset.model_dump(exclude_none=True, exclude=places)
        settings["files"] = {
            split: self.content("tables", _tables(path, dataset.name)) for split, path in dataset.files.items()
        }
        inputs = {}
        if dataset.hub:
            wanted = dataset.model_dump(exclude_none=True, include={"hub", "subset", "revision"})
            if Path(dataset.hub).is_dir():
                wanted["files"] = self.content("data", dataset.hub)
            inputs["fetched"] = self.fetch("dataset", as_name(dataset.hub), wanted)
        if dataset.eraser and re.match("https?://", dataset.eraser):
            inputs["fetched"] = self.fetch("url", dataset.name, {"url": dataset.eraser})
        elif dataset.eraser:
            settings["eraser"] = self.content("data", existing(dataset.eraser, dataset.name, folder=True))
        context = {"dataset": dataset.model_dump(exclude_none=True), "bytes": size_of(dataset)}
        return self.add("corpus", stage, f"corpora/{dataset.name}-*", settings | more, inputs, context)

    def model_source(self, name: str | None, revision: str | None = None) -> Source:
        """`name` is a hub name, a model folder or a GloVe file."""
        if name is None:
            return Source()
        path = Path(name).expanduser()
        if path.is_dir() and not any(
            (path / settings).exists() for settings in ("config.json", "lstm.json", "adapter_config.json")
        ):
            raise PlantedError(f"The folder {name} has no config.json. Write the model there with save_pretrained.")
        if path.exists():
            return Source({"source": self.content("model", path)}, {}, {"source": str(path)})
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

    def model_context(self, checkpoint: str) -> dict[str, Any]:
        """What a job's needs are estimated from, before the run's checkpoint exists."""
        training = self.jobs[checkpoint]
        start = {"start": str(training.source())} if training.has("source") else {}
        return {"model": training.context.get("model", {})} | start

    def measure(
        self,
        stage: str,
        checkpoint: str,
        seed: int,
        name: str,
        settings: dict[str, Any],
        inputs: dict[str, str],
        **more: Any,
    ) -> str:
        """Plans a table that is made with a run's checkpoint, which the stage finds as its input `source`."""
        context = self.model_context(checkpoint) | self.hardware
        settings, inputs = settings | {"seed": seed}, inputs | {"source": checkpoint}
        pattern = f"measurements/{run_folder(checkpoint)}/{name}-*.parquet"
        return self.add("measure", stage, pattern, settings, inputs, context, **more)

    def measure_from(self, stage: str, name: str, source: Source, *modules: str) -> str:
        """Plans a table that is made with a model that may be no checkpoint."""
        return self.add("measure", stage, f"{name}-*.parquet", source.settings, source.inputs, source.context, modules)

    def table(self, name: str, owner: str, subset: str | None) -> Source:
        """A file or a hub data set, which the stage finds as `table`."""
        if Path(name).expanduser().exists() or not is_hub_name(name):
            return Source({"table": self.content("data", existing(name, owner))}, context={"table": name})
        return Source(inputs={"table": self.fetch("dataset", owner.lower(), {"hub": name, "subset": subset})})

    def predictions(self, checkpoint: str, seed: int, corpus: str) -> str:
        return self.measure("stages.measure:predictions", checkpoint, seed, "predictions", {}, {"rows": corpus})

    def conclude(self, package: str, runs: Sequence[Any], read: str, tables: str, pages: str = "findings.json") -> None:
        """Plans `score` and `report`, with the modules of those names in `package`.

        `read` lists the keys of a run whose artifacts they read. `tables` and `pages` list what they write.
        """
        run_type = None if isinstance(runs[0], dict) else f"{type(runs[0]).__module__}:{type(runs[0]).__name__}"
        runs = [run if isinstance(run, dict) else run.manifest_entry() for run in runs]
        entries = [run[key] for run in runs for key in read.split() if key in run]
        files = [file for entry in entries for file in ([entry] if isinstance(entry, str) else entry)]
        manifest = {"config": self.config.model_dump(), "runs": runs, "artifacts": sorted(self.jobs)}
        stamp = f"reports/{self.config.name}/.stamp-{digest(manifest)}"
        context: dict[str, Any] = {
            "package": package,
            "run_type": run_type,
            "tables": tables.split(),
            "pages": pages.split(),
        }
        scores, inputs = f"{stamp}.scores", {file: file for file in files}
        self.add("score", "stages.conclude:score", scores, manifest, inputs, context, [f"{package}.score"])
        made = {name: [job.code, job.runs_model] for name, job in self.jobs.items()}
        inputs, context = {"scores": scores}, context | {"made": made}
        self.add("report", "stages.conclude:report", f"{stamp}.report", {}, inputs, context, [f"{package}.report"])

    @property
    def stamp(self) -> str:
        return self._report.output.removesuffix(".report")

    @property
    def tables(self) -> list[Path]:
        return [self.out / f"{name}.parquet" for name in self._report.context["tables"]]

    @property
    def pages(self) -> list[Path]:
        return [self.out / name for name in ("index.html", *self._report.context["pages"])]

    @property
    def _report(self) -> Job:
        return next(job for job in self.jobs.values() if job.rule == "report")

    def attributions(
        self, checkpoint: str, seed: int, rows: str, examples: dict[str, int], name: str = "test"
    ) -> list[str]:
        """Plans a file for each group of methods and number of `examples`, on the split `name` in the folder `rows`."""
        inputs = {"source": checkpoint, "rows": rows}
        model = Source({}, inputs, {"model": self.jobs[checkpoint].context["model"]})
        folder, prefix = f"attributions/{run_folder(checkpoint)}", "" if name == "test" else f"{name}-"
        files = []
        for count in sorted(set(examples.values()), reverse=True):
            part = {"file": f"{name}.parquet", "examples": count, "seed": seed}
            for group, methods in group_methods(method for method in examples if examples[method] == count).items():
                files.append(self.explain(folder, prefix + group, methods, part, model))
        return files

    def explain(self, folder: str, group: str, methods: list[Method], rows: dict[str, Any], model: Source) -> str:
        """Plans one group's attributions. `rows` names the `file`, the number of `examples` and the `seed`."""
        settings = {"methods": [method.name for method in methods], "precision": self.config.precision, **rows}
        settings |= self.function(methods[0])
        every, context, modules = settings | model.settings, model.context | self.hardware, [methods[0].module]
        count, size = rows["examples"], self.config.shard_examples

        def add(pattern: str, **part: int) -> str:
            return self.add("explain", "stages.explain:explain", pattern, every | part, model.inputs, context, modules)

        if count - rows.get("start", 0) <= size:
            return add(f"{folder}/{group}-*.parquet")
        ends = {at: min(at + size, count) for at in range(0, count, size)}
        shards = {f"{at:09}": add(f"{folder}/{group}.from{at}-*.parquet", start=at, examples=ends[at]) for at in ends}
        return self.add("merge", "stages.merge:merge", f"{folder}/{group}.all-*.parquet", settings, shards)


def make_plan(config: AnyConfig) -> Plan:
    planner = _PLANNERS.get(config.study, f"studies.{config.study}.plan:add_jobs")
    resolve_name(f"planted.{planner}")(plan := Plan(config), config)
    return plan


def run_folder(checkpoint: str) -> str:
    """Where the files that belong to a run's checkpoint lie, under `attributions` and `measurements`."""
    return checkpoint.partition("/")[2]


def _tables(name: str, owner: str) -> str:
    if not (files := files_at(name)):
        existing(name, owner)
    with about(name):
        check_files(files.values())
    return name
