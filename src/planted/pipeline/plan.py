"""An experiment as a list of jobs, and the jobs that any study may need. Imports nothing heavy."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from planted.config.methods import Method, group_methods
from planted.config.parts import Dataset, Model
from planted.config.section import as_name
from planted.config.verbs import AnyConfig
from planted.errors import PlantedError
from planted.pipeline.jobs import Job, PlannedRead
from planted.pipeline.naming import named
from planted.pipeline.paths import Kind, check_model_folder, check_tables, content, existing, is_hub_name, size_of
from planted.pipeline.source import Source
from planted.store.files import digest
from planted.store.fingerprint import package_state, stage_fingerprint
from planted.store.runs import Run

# These keys say where something lies or what it is called. A hash covers the content instead.
_DATASET_LOCATIONS = {"name", "path", "train", "validation", "test", "eraser", "spanex"}
_MODEL_LOCATIONS = {"name", "pretrained", "fine_tuned", "embeddings", "revision"}


class Plan:
    """The jobs of one experiment, under the names of their outputs. A job comes after those that make its inputs."""

    def __init__(self, config: AnyConfig) -> None:
        self.config = config
        self.results = Path(os.path.expanduser(config.results)).as_posix()
        self.jobs: dict[str, Job] = {}
        self.manifest = Path(self.results, "reports", config.name, "manifest.json")
        self.out = self.manifest.parent
        self.hardware = config.model_dump(include={"device", "threads", "token_budget", "gpu_jobs"})
        self._package_state = package_state()
        self._reads: set[PlannedRead] = set()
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
        unnamed = Job(
            rule=rule,
            stage=stage,
            results=self.results,
            output="",
            settings=settings,
            inputs=inputs or {},
            code=stage_fingerprint(stage, *modules),
            context=context or {},
            modules=list(modules),
            reads=self._reads_behind(settings),
            package=self._package_state,
        )
        job = named(unnamed, pattern)
        self.jobs[job.output] = job
        return job.output

    def _reads_behind(self, settings: dict[str, Any]) -> list[PlannedRead]:
        """Returns the user's files and functions whose content hash appears anywhere in these settings."""
        as_json = json.dumps(settings)
        return sorted(read for read in self._reads if f'"{read.content}"' in as_json)

    def content(self, kind: Kind, name: str | Path) -> str:
        """Returns a hash of the user's files, for use as a setting. A job that gets it checks that they still match."""
        content_hash = content(kind, str(name))
        self._reads.add(PlannedRead(kind, str(name), content_hash))
        return content_hash

    def function(self, method: Method) -> dict[str, Any]:
        """Returns the setting by which an edit to a user's own method reruns it. A built-in method needs none."""
        target = method.options.get("target")
        if not target:
            return {}
        return {"function": [target, self.content("function", target)]}

    def fetch(self, kind: str, name: str, wanted: dict[str, Any]) -> str:
        """Plans a download. `kind` is a function in `stages.fetch`, and `wanted` holds its settings."""
        return self.add("fetch", f"stages.fetch:{kind}", f"downloads/{name}-*", wanted)

    def corpus(self, dataset: Dataset, stage: str | None = None, **more: Any) -> str:
        """Plans the job that reads and splits a data set, with any download before it. `more` are further settings."""
        if stage is None:
            stage = "stages.corpus:annotated" if dataset.has_rationales else "stages.corpus:plain"
        settings = dataset.hashed_settings(exclude=_DATASET_LOCATIONS)
        settings["files"] = {}
        for split, path in dataset.files.items():
            check_tables(path, dataset.name)
            settings["files"][split] = self.content("tables", path)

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

    def table(self, name: str, owner: str, subset: str | None) -> Source:
        """Returns a file or a hub data set, which the stage finds as `table`. `owner` names it in messages."""
        if Path(name).expanduser().exists() or not is_hub_name(name):
            return Source(settings={"table": self.content("data", existing(name, owner))}, context={"table": name})
        download = self.fetch("dataset", owner.lower(), {"hub": name, "subset": subset})
        return Source(inputs={"table": download})

    def model_source(self, name: str | None, revision: str | None = None) -> Source:
        """Returns a hub model, a model folder or a GloVe file, which the stage finds as `source`."""
        if name is None:
            return Source()
        path = Path(name).expanduser()
        if path.is_dir():
            check_model_folder(name)
        if path.exists():
            return Source(settings={"source": self.content("model", path)}, context={"source": str(path)})
        if not is_hub_name(name):
            raise PlantedError(f"{name} does not exist, and is no hub name. Paths start from {Path.cwd()}.")
        download = self.fetch("model", as_name(name), {"hub": name, "revision": revision})
        return Source(inputs={"source": download})

    def trainable(self, model: Model) -> Source:
        """Returns what a training job needs of a model: the weights to start from, its settings and the hardware."""
        for key, folder in ("pretrained", model.pretrained), ("fine_tuned", model.fine_tuned):
            if folder and Path(folder).is_file():
                raise PlantedError(f"'{key}' of model '{model.name}' is a file. Give the folder that holds it.")
        source = self.model_source(model.source, model.revision)
        settings = {"model": model.hashed_settings(exclude=_MODEL_LOCATIONS), **source.settings}
        context = {"model": model.model_dump(exclude_none=True), **source.context, **self.hardware}
        return Source(settings, source.inputs, context)

    def clean_checkpoint(self, dataset: str, corpus: str, model: Source, seed: int) -> str:
        """Plans a model's training on the corpus as it is. One that is fine-tuned is only matched to the labels."""
        model_config = model.context["model"]
        stage = "stages.train:clean"
        settings = model.settings | {"seed": seed}
        if "fine_tuned" in model_config:
            stage = "stages.train:adopt"
            settings["adopted"] = True
        pattern = f"checkpoints/{dataset}/clean/{model_config['name']}/seed{seed}-*"
        return self.add("train", stage, pattern, settings, model.inputs | {"corpus": corpus}, model.context)

    def model_context(self, checkpoint: str) -> dict[str, Any]:
        """Returns the context from which a job's memory and time are estimated before its checkpoint exists."""
        training = self.jobs[checkpoint]
        context = {"model": training.context.get("model", {})}
        if training.has("source"):
            context["start"] = str(training.source())
        return context

    def measure(
        self,
        stage: str,
        checkpoint: str,
        seed: int,
        name: str,
        settings: dict[str, Any],
        inputs: dict[str, str],
        modules: Sequence[str] = (),
    ) -> str:
        """Plans a table that is made with a run's checkpoint, which the stage finds as its input `source`."""
        pattern = f"measurements/{run_folder(checkpoint)}/{name}-*.parquet"
        settings = settings | {"seed": seed}
        inputs = inputs | {"source": checkpoint}
        context = self.model_context(checkpoint) | self.hardware
        return self.add("measure", stage, pattern, settings, inputs, context, modules)

    def measure_from(self, stage: str, name: str, source: Source, *modules: str) -> str:
        """Plans a table that is made with any model, also one that is no checkpoint. `name` includes its folder."""
        return self.add("measure", stage, f"{name}-*.parquet", source.settings, source.inputs, source.context, modules)

    def predictions(self, checkpoint: str, seed: int, corpus: str) -> str:
        """Plans the table of a checkpoint's predictions on the corpus's test split."""
        return self.measure("stages.measure:predictions", checkpoint, seed, "predictions", {}, {"rows": corpus})

    def attributions(
        self, checkpoint: str, seed: int, rows: str, examples: dict[str, int], name: str = "test"
    ) -> list[str]:
        """Plans attributions on the split `name` of the artifact `rows`, and returns their files.

        `examples` gives each method its number of examples. Methods of one group and one number share a file.
        """
        model = Source(
            inputs={"source": checkpoint, "rows": rows}, context={"model": self.jobs[checkpoint].context["model"]}
        )
        folder = f"attributions/{run_folder(checkpoint)}"
        prefix = "" if name == "test" else f"{name}-"
        files = []
        for count in sorted(set(examples.values()), reverse=True):
            method_names = [method for method in examples if examples[method] == count]
            selection = {"file": f"{name}.parquet", "examples": count, "seed": seed}
            for group, methods in group_methods(method_names).items():
                files.append(self.explain(folder, prefix + group, methods, selection, model))
        return files

    def explain(self, folder: str, group: str, methods: list[Method], rows: dict[str, Any], model: Source) -> str:
        """Plans one group's attributions: in one job or, for many examples, in shards and a job that merges them.

        `rows` selects the examples by `file`, `start` and `examples`, which is where they end, and gives the `seed`.
        """
        settings = {"methods": [method.name for method in methods], "precision": self.config.precision, **rows}
        settings |= self.function(methods[0])
        context = model.context | self.hardware
        modules = [methods[0].module]

        def add_job(stem: str, **bounds: int) -> str:
            pattern = f"{folder}/{stem}-*.parquet"
            job_settings = settings | model.settings | bounds
            return self.add("explain", "stages.explain:explain", pattern, job_settings, model.inputs, context, modules)

        end = rows["examples"]
        shard_size = self.config.shard_examples
        if end - rows.get("start", 0) <= shard_size:
            return add_job(group)
        shards = {}
        for start in range(0, end, shard_size):
            sortable_key = f"{start:09}"
            shards[sortable_key] = add_job(f"{group}.from{start}", start=start, examples=min(start + shard_size, end))
        return self.add("merge", "stages.merge:merge", f"{folder}/{group}.all-*.parquet", settings, shards)

    def conclude(
        self,
        package: str,
        runs: Sequence[Run[str]],
        *,
        reads: str,
        tables: str,
        exports: str = "",
        pages: str = "findings.json",
    ) -> None:
        """Plans the last two jobs, `score` and `report`, with the modules of those names in `package`.

        `reads` lists, with spaces between them, the fields of a run whose artifacts the two jobs read.
        `tables`, `exports` and `pages` list what they write. An export is a folder.
        """
        run_type = f"{type(runs[0]).__module__}:{type(runs[0]).__name__}"
        entries = [run.manifest_entry() for run in runs]
        manifest = {"config": self.config.model_dump(), "runs": entries, "artifacts": sorted(self.jobs)}
        stamp = f"reports/{self.config.name}/.stamp-{digest(manifest)}"
        written = {"tables": tables.split(), "exports": exports.split(), "pages": pages.split()}
        context = {"package": package, "run_type": run_type, **written}

        inputs = {name: name for name in _artifacts_of(entries, reads.split())}
        scores = self.add(
            "score", "stages.conclude:score", f"{stamp}.scores", manifest, inputs, context, [f"{package}.score"]
        )

        # The report counts the artifacts that other code or other libraries made.
        planned_code = {name: [job.code, job.runs_model] for name, job in self.jobs.items()}
        report_context = {**context, "planned_code": planned_code}
        modules = [f"{package}.report"]
        self.add("report", "stages.conclude:report", f"{stamp}.report", {}, {"scores": scores}, report_context, modules)

    @property
    def stamp(self) -> str:
        """The name, less its suffix, of the two files that carry the hash of the scores and of the report."""
        return self._report_job.output.removesuffix(".report")

    @property
    def tables(self) -> list[Path]:
        """The tables that the job `score` writes."""
        return [self.out / f"{name}.parquet" for name in self._report_job.context["tables"]]

    @property
    def exports(self) -> list[Path]:
        """The folders that the job `score` writes."""
        return [self.out / name for name in self._report_job.context["exports"]]

    @property
    def pages(self) -> list[Path]:
        """The files that the job `report` writes."""
        return [self.out / name for name in ("index.html", *self._report_job.context["pages"])]

    @property
    def _report_job(self) -> Job:
        return next(job for job in self.jobs.values() if job.rule == "report")


def make_plan(config: AnyConfig) -> Plan:
    """Returns the plan of an experiment or a verb. It writes nothing into the results folder."""
    plan = Plan(config)
    add_jobs = resolve_name(config.planner)
    add_jobs(plan, config)
    return plan


def run_folder(checkpoint: str) -> str:
    """Returns the folder, under `attributions` and `measurements`, of the files that belong to a checkpoint."""
    return checkpoint.partition("/")[2]


def _artifacts_of(runs: list[dict[str, Any]], keys: list[str]) -> list[str]:
    """Returns the artifacts that the runs name under these keys. A key may hold one name or a list, or be absent."""
    names = []
    for run in runs:
        for key in keys:
            value = run.get(key) or []
            if isinstance(value, str):
                names.append(value)
            else:
                names.extend(value)
    return names
