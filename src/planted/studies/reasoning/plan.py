"""The jobs of the reasoning study."""

from dataclasses import dataclass, field
from typing import Any

from planted.config.methods import Method
from planted.config.schema import Config
from planted.models.subjects.endpoint import read_key
from planted.pipeline.paths import existing
from planted.pipeline.plan import Plan, Source
from planted.store.files import digest
from planted.studies.reasoning.language import MAX_TOKENS
from planted.studies.reasoning.metric_names import COSTLY, FREE, WITH_HELPER, parse_chain_metric
from planted.studies.reasoning.questions import read_questions
from planted.studies.reasoning.runs import ReasoningRun

_STAGES = "studies.reasoning.stages"
_PLANTED_UNLEARNING_RATE = 1e-3
_CHAT_UNLEARNING_RATE = 1e-5


@dataclass(frozen=True)
class _Model:
    """A model whose chains of thought are scored."""

    name: str
    source: Source  # what all of its jobs start from
    checkpoint: str | None = None  # of a planted reasoner
    selection: Source = field(default_factory=Source)  # picks its chains from the BonaFide table


def add_jobs(plan: Plan, config: Config) -> None:
    """Plans, for each seed and model, a table of labelled chains and a table of scores for each metric."""
    helper = _helper_source(plan, config)
    chains_stage, chains_source = _chains_job(plan, config, helper)
    dataset = config.reasoning.source

    runs = []
    for seed in config.seeds:
        for model in _models(plan, config, seed):
            model_hash = digest([model.source.settings, model.source.inputs])
            folder = f"measurements/{dataset}/reasoning/{model.name}/seed{seed}-{model_hash}"
            source = model.source | chains_source | model.selection
            chains = plan.measure_from(f"{_STAGES}:{chains_stage}", f"{folder}/chains", source)
            scores = _add_metric_jobs(plan, config, folder, model.source | Source(inputs={"chains": chains}), helper)
            run = ReasoningRun(
                dataset=dataset,
                shortcut=None,
                model=model.name,
                seed=seed,
                chains=chains,
                scores=scores,
                checkpoint=model.checkpoint,
            )
            runs.append(run)
    plan.conclude(__package__, runs, reads="chains scores", tables="reasoning verification yield")


def _models(plan: Plan, config: Config, seed: int) -> list[_Model]:
    """Returns the models whose chains are scored under one seed."""
    options = config.reasoning
    common = Source({"origin": options.source, "seed": seed}, context={"model": {}, **plan.hardware})
    if options.source == "planted":
        return [_add_planted_reasoner(plan, config, seed, common)]

    common |= Source({"max_tokens": options.max_tokens, "precision": config.precision})
    if options.system:
        common |= Source({"system": options.system})

    models = []
    for model in config.models:
        source = common | plan.model_source(model.pretrained, model.revision)
        if options.source == "bonafide":
            models.append(_Model(model.name, source, selection=Source({"target": model.pretrained})))
        else:
            models.append(_Model(model.name, source))
    if options.source == "bonafide":
        named = [model.pretrained for model in config.models]
        models.append(_Model("others", common, selection=Source({"excluded": named})))
    return models


def _add_planted_reasoner(plan: Plan, config: Config, seed: int, common: Source) -> _Model:
    """Plans the training of one seed's planted reasoner, and returns that model."""
    settings = {
        "seed": seed,
        "as_taught": config.reasoning.as_taught,
        "max_epochs": config.reasoning.max_epochs,
        # This is hashed into the name. A stored checkpoint without it reads its behaviour from the prompt, and must
        # not be reused.
        "hidden": True,
    }
    pattern = f"checkpoints/planted/reasoning/reasoner/seed{seed}-*"
    checkpoint = plan.add("train", f"{_STAGES}:train", pattern, settings, {}, common.context)
    source = common | Source({"max_tokens": MAX_TOKENS}, {"source": checkpoint})
    return _Model("reasoner", source, checkpoint)


def _chains_job(plan: Plan, config: Config, helper: Source) -> tuple[str, Source]:
    """Returns the name of the stage that gives the labelled chains, and what that stage needs besides the model."""
    options = config.reasoning
    if options.source == "planted":
        return "planted_chains", Source({"examples": config.examples, "as_taught": options.as_taught})
    if options.source == "bonafide":
        return "released_chains", plan.table(options.table, "BonaFide", options.subset)

    if options.matched:
        return "matched_chains", Source({"examples": config.examples, "steps": options.steps, "hints": options.hints})

    source = Source({"examples": config.examples, **options.model_dump(include={"families", "steps", "labels"})})
    if options.hints:
        source |= Source({"hints": options.hints})
    if options.questions:
        file = existing(options.questions, "questions")
        read_questions(file)  # a faulty table is refused before any job starts
        source |= Source({"questions": plan.content("data", file)}, context={"questions": str(file)})
    if options.labels == "judge":
        source |= helper
    return "chat_chains", source


def _add_metric_jobs(plan: Plan, config: Config, folder: str, model_and_chains: Source, helper: Source) -> list[str]:
    """Plans a job for each metric on one model's chains, and returns the names of their tables."""
    names = set(config.methods)
    if config.reasoning.system:
        names.add("replay")  # it shows whether the model gives the chains' own answers under this system prompt

    context = {}
    if config.reasoning.source != "bonafide":
        context["chain_count"] = config.examples  # for the estimate of the job's cost

    tables = []
    for name in sorted(names):
        metric = parse_chain_metric(name)
        source = model_and_chains | Source(_metric_settings(plan, config, metric), context=context)
        if metric.name in WITH_HELPER:
            source |= helper
        tables.append(plan.measure_from(f"{_STAGES}:measure", f"{folder}/{metric.group}", source, metric.module))
    return tables


def _metric_settings(plan: Plan, config: Config, metric: Method) -> dict[str, Any]:
    """Returns the settings of a metric's job. `most` limits how many chains of each class it scores."""
    options = config.reasoning
    settings = plan.function(metric) | {"metric": metric.name}
    if metric.name in COSTLY:
        settings["most"] = options.costly_examples
    elif options.scored_examples and metric.name not in FREE:
        settings["most"] = options.scored_examples

    if metric.name == "fur":
        if config.precision == "bf16":
            settings["precision"] = "fp32"  # bf16 would round its updates away
        default_rate = _PLANTED_UNLEARNING_RATE if options.source == "planted" else _CHAT_UNLEARNING_RATE
        settings["unlearning_rate"] = options.unlearning_rate or default_rate
    return settings


def _helper_source(plan: Plan, config: Config) -> Source:
    """Returns what a job needs to reach the second model: an endpoint, a download or a folder. It may be empty."""
    helper = config.reasoning.helper
    if helper is None:
        return Source()
    token_limit = Source({"helper_tokens": helper.max_tokens})

    if helper.url:
        read_key(helper)  # a missing key is refused before any job starts
        endpoint: list[Any] = [helper.url, helper.model]
        if helper.extra_body:
            endpoint.append(helper.extra_body)
        return token_limit | Source({"endpoint": endpoint}, context={"endpoint": helper.model_dump()})

    model = plan.model_source(helper.pretrained)
    if model.inputs:  # it comes from the hub
        return token_limit | Source({"helper": helper.pretrained}, {"helper": model.inputs["source"]})
    return token_limit | Source({"helper": model.settings}, context={"helper": model.context["source"]})
