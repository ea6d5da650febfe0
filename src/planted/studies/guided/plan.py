"""The jobs of the guided study. Lambda is swept on the first seed, and the other seeds reuse its choice."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from planted.config.load import as_name
from planted.config.methods import parse_method
from planted.config.parts import Dataset, Model
from planted.config.schema import Config
from planted.errors import PlantedError
from planted.pipeline.paths import existing, is_hub_name
from planted.pipeline.plan import Plan, Run
from planted.store.files import read_table
from planted.studies.guided.choice import RULES, VISFIS

_STAGE = "studies.guided.stages:"


def add_jobs(plan: Plan, config: Config) -> None:
    runs = []
    for dataset, model in product(config.datasets, config.models):
        for regime, inputs in (
            _image_splits(plan, config, dataset) if dataset.objects else _text_split(plan, config, dataset)
        ):
            cell = {"dataset": dataset.name, "shortcut": regime, "model": model.name, "split": inputs["split"]}
            runs += _Cell(plan, config, model, cell, inputs).runs()
    plan.conclude(__package__, runs, "split evaluation", "guided")


def _image_splits(plan: Plan, config: Config, dataset: Dataset) -> Iterator[tuple[str, dict[str, str]]]:
    settings = {
        "seed": dataset.split_seed,
        "train": dataset.max_train or 10_000,
        "correlation": config.guided.correlation,
    }
    digests, inputs, context = {}, {}, {}
    for key in "objects", "backgrounds":
        name = getattr(dataset, key)
        if not Path(name).expanduser().exists() and is_hub_name(name):
            inputs[key] = plan.fetch("dataset", as_name(name), {"hub": name})
        else:
            context[key] = str(existing(name, dataset.name, folder=True))
            digests[key] = plan.content("data", context[key])
    for regime in config.guided.regimes:
        folder = f"splits/{dataset.name}/{regime}/seed{dataset.split_seed}-*"
        design = settings | digests | {"regime": regime}
        yield (regime, {"split": plan.add("plant", f"{_STAGE}plant_images", folder, design, inputs, context)})


def _text_split(plan: Plan, config: Config, dataset: Dataset) -> Iterator[tuple[str, dict[str, str]]]:
    settings: dict[str, Any] = {"regime": "token", "correlation": config.guided.correlation}
    if dataset.has_rationales:
        settings = {"regime": "rationale"}
    elif config.guided.audit:
        settings = {"regime": "flagged", "words": _flagged(config.guided.audit)}
    inputs = {"corpus": plan.corpus(dataset)}
    folder = f"splits/{dataset.name}/{settings['regime']}/seed{dataset.split_seed}-*"
    split = plan.add("plant", f"{_STAGE}plant_texts", folder, settings | {"seed": dataset.split_seed}, inputs)
    yield settings["regime"], inputs | {"split": split}


def _flagged(out: str) -> list[str]:
    file = Path(out, "audit.parquet").expanduser()
    if not file.is_file():
        raise PlantedError(f"There is no {file}. Give as 'audit' the folder that was `planted audit`'s --out.")
    words = sorted({word for row in read_table(file).to_pylist() if row["score"] > 0 for word in row["words"]})
    if not words:
        raise PlantedError(f"The audit in {out} confirmed no cue, so there is nothing to remove. Leave out 'audit'.")
    return words


class _Cell:
    """One data set, regime and model."""

    def __init__(self, plan: Plan, config: Config, model: Model, keys: Run, inputs: dict[str, str]) -> None:
        self.plan, self.config, self.keys, self.inputs = plan, config, keys, inputs
        self.source, self.images = plan.trainable(model), model.reads_images

    def runs(self) -> list[Run]:
        options, first = self.config.guided, self.config.seeds[0]
        terms: dict[str, tuple[str, ...]] = {
            name: VISFIS if name == "visfis" else (name,) for name in options.objectives if name != "none"
        }
        terms = {term: (term,) for parts in terms.values() for term in parts} | terms  # VisFIS*'s parts are shown too
        sweeps = {
            term: [self._run(term, first, {"lambdas": {term: value}}) for value in options.lambdas_of(term)]
            for term, parts in terms.items()
            if parts == (term,)
        }
        runs = [self._run("none", seed, {"lambdas": {}}) for seed in self.config.seeds]
        runs += [
            self._run(remedy, run["seed"], {}, {"source": run["checkpoint"]})
            for remedy, run in product(options.remedies or (), runs)
        ]
        runs += [run for sweep in sweeps.values() for run in sweep]
        for (objective, parts), seed in product(terms.items(), self.config.seeds):
            if seed != first or len(parts) > 1:
                swept = {
                    f"sweep-{term}-{at}": run["checkpoint"] for term in parts for at, run in enumerate(sweeps[term])
                }
                before = self._run(objective, seed, {"rule": RULES[0]}, swept)
                runs += [before, self._run(objective, seed, {"rule": RULES[1]}, swept, before)]
        return runs

    def _run(
        self, objective: str, seed: int, choice: Run, earlier: dict[str, str] | None = None, other: Run | None = None
    ) -> Run:
        """Where both rules choose the same lambda, the second run copies the results of the `other`."""
        run: Run = self.keys | {"seed": seed, "objective": objective, "rule": choice.get("rule")}
        settings = self.source.settings | choice | {"seed": seed, "objective": objective}
        inputs = (
            self.source.inputs | self.inputs | (earlier or {}) | ({"other_rule": other["checkpoint"]} if other else {})
        )
        folder = "checkpoints/{dataset}/{shortcut}.{objective}/{model}/seed{seed}-*".format_map(run)
        stage = _STAGE + ("train" if choice else "remedy")
        run["checkpoint"] = self.plan.add("train", stage, folder, settings, inputs, self.source.context)

        settings = {"methods": self.config.methods, "examples": self.config.examples}
        methods = [] if self.images else list(map(parse_method, self.config.methods))
        if functions := list(filter(None, map(self.plan.function, methods))):
            settings["functions"] = functions
        inputs = {"rows": run["split"]} | ({"other_rule": other["evaluation"]} if other else {})
        stage = f"{_STAGE}on_{'images' if self.images else 'texts'}"
        modules = [method.module for method in methods]
        return run | {
            "evaluation": self.plan.measure(
                stage, run["checkpoint"], run["seed"], "evaluation", settings, inputs, modules=modules
            )
        }
