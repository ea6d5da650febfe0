"""The jobs of the reasoning study."""

from collections.abc import Iterator
from typing import Any

from planted.config.methods import Method
from planted.config.schema import Config
from planted.models.subjects.endpoint import read_key
from planted.pipeline.paths import existing
from planted.pipeline.plan import Plan, Run, Source
from planted.store.files import digest
from planted.studies.reasoning.language import MAX_TOKENS
from planted.studies.reasoning.metric_names import COSTLY, FREE, WITH_HELPER, parse_chain_metric
from planted.studies.reasoning.questions import read_questions

_STAGES = "studies.reasoning.stages"


def add_jobs(plan: Plan, config: Config) -> None:
    helper = _helper(plan, config)
    stage, given = _origin(plan, config, helper)
    runs, count = [], {} if config.reasoning.source == "bonafide" else {"chain_count": config.examples}
    methods = sorted({*config.methods, *["replay"] * bool(config.reasoning.system)})
    for seed in config.seeds:
        for run, model, choice in _reasoners(plan, config, seed):
            folder = "measurements/{dataset}/reasoning/{model}/seed{seed}-".format_map(run)
            folder += digest([model.settings, model.inputs])
            run["chains"] = plan.measure_from(f"{_STAGES}:{stage}", f"{folder}/chains", model | given | choice)
            run["scores"] = []
            for metric in map(parse_chain_metric, methods):
                source = model | Source(_metric_settings(plan, config, metric), {"chains": run["chains"]}, count)
                source |= helper if metric.name in WITH_HELPER else Source()
                file = plan.measure_from(f"{_STAGES}:measure", f"{folder}/{metric.group}", source, metric.module)
                run["scores"].append(file)
            runs.append(run)
    plan.conclude(__package__, runs, "chains scores", "reasoning verification yield")


def _reasoners(plan: Plan, config: Config, seed: int) -> Iterator[tuple[Run, Source, Source]]:
    """Each one's run, what all its jobs start from, and what picks its chains from BonaFide's table."""
    options = config.reasoning
    run: Run = {"dataset": options.source, "shortcut": None, "seed": seed}
    base = Source({"origin": options.source, "seed": seed}, context={"model": {}, **plan.hardware})
    if options.source == "planted":
        settings = {"seed": seed, **options.model_dump(include={"as_taught", "max_epochs"})}
        settings |= {"hidden": True} if options.hidden else {}
        folder = f"checkpoints/planted/reasoning/reasoner/seed{seed}-*"
        checkpoint = plan.add("train", "studies.reasoning.stages:train", folder, settings, {}, base.context)
        model = Source({"max_tokens": MAX_TOKENS}, {"source": checkpoint})
        yield run | {"model": "reasoner", "checkpoint": checkpoint}, base | model, Source()
        return
    base |= Source({"max_tokens": options.max_tokens, "precision": config.precision})
    base |= Source({"system": options.system} if options.system else {})
    released = options.source == "bonafide"
    for each in config.models:
        model = plan.model_source(each.pretrained, each.revision)
        yield run | {"model": each.name}, base | model, Source({"target": each.pretrained} if released else {})
    if released:
        yield run | {"model": "others"}, base, Source({"excluded": [each.pretrained for each in config.models]})


def _origin(plan: Plan, config: Config, helper: Source) -> tuple[str, Source]:
    """The stage that gives the chains, and what it needs besides a reasoner."""
    options = config.reasoning
    if options.source == "planted":
        return "planted_chains", Source({"examples": config.examples, "as_taught": options.as_taught})
    if options.source == "bonafide":
        return "released_chains", plan.table(options.table, "BonaFide", options.subset)
    tasks = Source({"examples": config.examples, **options.model_dump(include={"families", "steps", "labels"})})
    tasks |= Source({"hints": options.hints} if options.hints else {})
    if options.questions:
        read_questions(file := existing(options.questions, "questions"))
        tasks |= Source({"questions": plan.content("data", file)}, context={"questions": str(file)})
    return "chat_chains", tasks | helper if options.labels == "judge" else tasks


def _metric_settings(plan: Plan, config: Config, metric: Method) -> dict[str, Any]:
    options, settings = config.reasoning, plan.function(metric) | {"metric": metric.name}
    if metric.name in COSTLY:
        settings["most"] = options.costly_examples
    elif options.scored_examples and metric.name not in FREE:
        settings["most"] = options.scored_examples
    if metric.name == "fur":
        settings |= {"precision": "fp32"} if config.precision == "bf16" else {}  # bf16 would round its updates away
        settings["unlearning_rate"] = options.unlearning_rate or (1e-3 if options.source == "planted" else 1e-5)
    return settings


def _helper(plan: Plan, config: Config) -> Source:
    helper = config.reasoning.helper
    if helper is None:
        return Source()
    limit = Source({"helper_tokens": helper.max_tokens})
    if helper.url:
        read_key(helper)
        endpoint = [helper.url, helper.model, *([helper.extra_body] if helper.extra_body else [])]
        return limit | Source({"endpoint": endpoint}, context={"endpoint": helper.model_dump()})
    model = plan.model_source(helper.pretrained)
    if model.inputs:
        return limit | Source({"helper": helper.pretrained}, {"helper": model.inputs["source"]})
    return limit | Source({"helper": model.settings}, context={"helper": model.context["source"]})
