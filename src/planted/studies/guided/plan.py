"""The jobs of the guided study. Lambda is swept on the first seed, and the other seeds reuse its choice."""

from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from planted.config.load import as_name
from planted.config.methods import parse_method
from planted.config.parts import Dataset, Model
from planted.config.schema import Config
from planted.errors import PlantedError
from planted.pipeline.paths import existing, is_hub_name
from planted.pipeline.plan import Plan, Source
from planted.store.files import read_table
from planted.studies.guided.choice import HIDE_THE_REST, IN_DISTRIBUTION, RANDOMISED, VISFIS
from planted.studies.guided.runs import UNGUIDED, GuidedRun

_STAGES = "studies.guided.stages"
_DEFAULT_TRAINING_IMAGES = 10_000


class _CuedData(NamedTuple):
    """A data set with the cues of one regime."""

    dataset: str
    regime: str
    inputs: dict[str, str]  # of a training job: the `split` and, for texts, the `corpus`


def add_jobs(plan: Plan, config: Config) -> None:
    """Plans the runs of each data set, regime and model, and then their scores and the report."""
    runs = []
    for dataset, model in product(config.datasets, config.models):
        regimes = _add_image_data(plan, config, dataset) if dataset.objects else [_add_text_data(plan, config, dataset)]
        for data in regimes:
            runs.extend(_RunPlanner(plan, config, model, data).add_runs())
    plan.conclude(__package__, runs, reads="split evaluation", tables="guided")


def _add_image_data(plan: Plan, config: Config, dataset: Dataset) -> list[_CuedData]:
    """Plans the composing of a data set's images for each regime."""
    source = Source()
    for key in ("objects", "backgrounds"):
        source |= _image_source(plan, dataset, key)
    design = {
        "seed": dataset.split_seed,
        "train": dataset.max_train or _DEFAULT_TRAINING_IMAGES,
        "correlation": config.guided.correlation,
    }
    regimes = []
    for regime in config.guided.regimes:
        folder = f"splits/{dataset.name}/{regime}/seed{dataset.split_seed}-*"
        settings = design | source.settings | {"regime": regime}
        split = plan.add("plant", f"{_STAGES}:plant_images", folder, settings, source.inputs, source.context)
        regimes.append(_CuedData(dataset.name, regime, {"split": split}))
    return regimes


def _image_source(plan: Plan, dataset: Dataset, key: str) -> Source:
    """Returns the data set's `objects` or `backgrounds`: a planned download from the hub, or the user's own files."""
    name = getattr(dataset, key)
    if not Path(name).expanduser().exists() and is_hub_name(name):
        return Source(inputs={key: plan.fetch("dataset", as_name(name), {"hub": name})})
    path = str(existing(name, dataset.name, folder=True))
    return Source(settings={key: plan.content("data", path)}, context={key: path})


def _add_text_data(plan: Plan, config: Config, dataset: Dataset) -> _CuedData:
    """Plans a corpus, and the marking of its cues in the regime that follows from the config."""
    settings: dict[str, Any]
    if dataset.has_rationales:
        settings = {"regime": "rationale"}
    elif config.guided.audit:
        settings = {"regime": "flagged", "words": _confirmed_words(config.guided.audit)}
    else:
        settings = {"regime": "token", "correlation": config.guided.correlation}
    settings["seed"] = dataset.split_seed
    corpus = plan.corpus(dataset)
    folder = f"splits/{dataset.name}/{settings['regime']}/seed{dataset.split_seed}-*"
    split = plan.add("plant", f"{_STAGES}:plant_texts", folder, settings, {"corpus": corpus})
    return _CuedData(dataset.name, settings["regime"], {"corpus": corpus, "split": split})


def _confirmed_words(audit_folder: str) -> list[str]:
    """Returns the sorted words of the cues that an audit confirmed, which are those with the status `relies`."""
    file = Path(audit_folder, "findings.parquet").expanduser()
    if not file.is_file():
        raise PlantedError(
            f"There is no {file}. Give as 'audit' the folder that was `planted audit`'s --out. If an early release "
            "wrote that folder, run the audit again."
        )
    words: set[str] = set()
    for finding in read_table(file, ["status", "words"]).to_pylist():
        if finding["status"] == "relies":
            words.update(finding["words"] or ())  # a cue such as a style has none
    if not words:
        raise PlantedError(
            f"The audit in {audit_folder} confirmed no cue of words, so there is nothing to remove. Leave out 'audit'."
        )
    return sorted(words)


def _terms_by_objective(objectives: list[Any]) -> dict[str, tuple[str, ...]]:
    """Returns the terms of each objective to train. The parts of `visfis` are objectives too, and it comes last."""
    terms_by_objective: dict[str, tuple[str, ...]] = {}
    for objective in objectives:
        if objective == UNGUIDED:
            continue
        terms = VISFIS if objective == "visfis" else (objective,)
        for term in terms:
            terms_by_objective[term] = (term,)
    if "visfis" in objectives:
        terms_by_objective["visfis"] = VISFIS
    return terms_by_objective


class _RunPlanner:
    """Plans the runs of one model on one data set and regime."""

    def __init__(self, plan: Plan, config: Config, model: Model, data: _CuedData) -> None:
        self._plan = plan
        self._config = config
        self._model = model
        self._data = data
        self._source = plan.trainable(model)

    def add_runs(self) -> list[GuidedRun[str]]:
        """Plans and returns the unguided runs, their remedies, the sweeps, and the runs at the chosen lambdas."""
        seeds = self._config.seeds
        terms_by_objective = _terms_by_objective(self._config.guided.objectives)
        sweeps = {}
        for objective, terms in terms_by_objective.items():
            if len(terms) == 1:
                sweeps[objective] = self._add_sweep(objective, seeds[0])

        unguided_runs = [self._add_run("train", UNGUIDED, seed, Source({"lambdas": {}})) for seed in seeds]
        runs = list(unguided_runs)
        for remedy, unguided in product(self._config.guided.remedies or (), unguided_runs):
            start = Source(inputs={"source": unguided.checkpoint})
            runs.append(self._add_run("remedy", remedy, unguided.seed, start))
        for sweep in sweeps.values():
            runs.extend(sweep)

        for objective, terms in terms_by_objective.items():
            sweep_inputs = {}
            for term in terms:
                for number, run in enumerate(sweeps[term]):
                    sweep_inputs[f"sweep-{term}-{number}"] = run.checkpoint
            # The first seed's run at any lambda of a single term is in the sweep already.
            remaining_seeds = seeds[1:] if objective in sweeps else seeds
            for seed in remaining_seeds:
                runs.extend(self._add_chosen_runs(objective, seed, sweep_inputs))
        return runs

    def _add_sweep(self, term: str, seed: int) -> list[GuidedRun[str]]:
        """Plans a run for each of a term's lambdas."""
        runs = []
        for value in self._config.guided.lambdas_of(term):
            runs.append(self._add_run("train", term, seed, Source({"lambdas": {term: value}})))
        return runs

    def _add_chosen_runs(self, objective: str, seed: int, sweep_inputs: dict[str, str]) -> list[GuidedRun[str]]:
        """Plans a run for each of the two rules, at the lambdas that it will choose from the sweep's checkpoints."""
        first = self._add_run("train", objective, seed, Source({"rule": IN_DISTRIBUTION}, sweep_inputs))
        second = self._add_run("train", objective, seed, Source({"rule": RANDOMISED}, sweep_inputs), other_rule=first)
        return [first, second]

    def _add_run(
        self, stage: str, objective: str, seed: int, extra: Source, other_rule: GuidedRun[str] | None = None
    ) -> GuidedRun[str]:
        """Plans a training by this stage, with `extra` settings and inputs, and the evaluation of its checkpoint.

        If the run of the `other_rule` turns out to have the same lambdas, both jobs copy its results.
        """
        data = self._data
        settings = self._source.settings | extra.settings | {"seed": seed, "objective": objective}
        if self._config.guided.fill != "blank" and objective in HIDE_THE_REST:
            settings["fill"] = self._config.guided.fill
        inputs = self._source.inputs | data.inputs | extra.inputs
        if other_rule:
            inputs["other_rule"] = other_rule.checkpoint
        folder = f"checkpoints/{data.dataset}/{data.regime}.{objective}/{self._model.name}/seed{seed}-*"
        checkpoint = self._plan.add("train", f"{_STAGES}:{stage}", folder, settings, inputs, self._source.context)
        return GuidedRun(
            dataset=data.dataset,
            shortcut=data.regime,
            model=self._model.name,
            seed=seed,
            split=data.inputs["split"],
            objective=objective,
            rule=extra.settings.get("rule"),
            checkpoint=checkpoint,
            evaluation=self._add_evaluation(checkpoint, seed, other_rule),
        )

    def _add_evaluation(self, checkpoint: str, seed: int, other_rule: GuidedRun[str] | None) -> str:
        """Plans the evaluation of a checkpoint, and returns its table."""
        settings: dict[str, Any] = {"methods": self._config.methods, "examples": self._config.examples}
        inputs = {"rows": self._data.inputs["split"]}
        if other_rule:
            inputs["other_rule"] = other_rule.evaluation
        if self._model.reads_images:
            return self._plan.measure(f"{_STAGES}:on_images", checkpoint, seed, "evaluation", settings, inputs)

        modules = []
        for name in self._config.methods:
            method = parse_method(name)
            modules.append(method.module)
            user_function = self._plan.function(method)
            if user_function:
                settings.setdefault("functions", []).append(user_function)
        stage = f"{_STAGES}:on_texts"
        return self._plan.measure(stage, checkpoint, seed, "evaluation", settings, inputs, modules=modules)
