"""The jobs of an audit, and those of a repair."""

from typing import Any

from planted.config.verbs import Audit, Repair, Verb
from planted.pipeline.paths import existing
from planted.pipeline.plan import Plan, Source
from planted.store.runs import AuditRun, RepairRun
from planted.store.user_code import names_function, names_pickle


def audit(plan: Plan, config: Audit) -> None:
    """Plans the one job that runs a whole audit, with those that read its data and write its report."""
    source = subject_source(plan, config)
    corpus = plan.corpus(config.dataset, "stages.corpus:for_audit", by_place=True)
    settings = source.settings | {"options": config.options.model_dump(), "seed": config.options.seed}
    context = source.context | {"config": config.model_dump()}
    file = f"verification/{_run(config, 'audit')}-*.parquet"
    findings = plan.add("probe", "stages.audit:probe", file, settings, source.inputs | {"corpus": corpus}, context)
    runs = [AuditRun(**_keys(config), findings=findings)]
    plan.conclude("planted.auditing", runs, reads="findings", tables="audit findings", pages="audit.json")


def repair(plan: Plan, config: Repair) -> None:
    """Plans the first step, any trials of other strategies with the three trainings of the best one, and the proof."""
    source, options = subject_source(plan, config), config.options
    inputs = source.inputs | {"corpus": plan.corpus(config.dataset, "stages.corpus:for_repair", repair=True)}
    settings = source.settings | {"options": options.model_dump(), "seed": options.seed}

    def train(name: str, stage: str, more: dict[str, Any], needs: dict[str, str]) -> str:
        folder = f"checkpoints/{_run(config, f'repair.{name}')}-*"
        return plan.add("train", f"stages.audit:{stage}", folder, settings | more, inputs | needs, source.context)

    # The first step's own findings, which the options have in the later steps, must not change its name.
    first_options = options.model_dump(exclude={"relatives", "recovered", "strategies"})
    first_settings = {"options": first_options, "embeddings": "embeddings" in options.strategies, "part": "first"}
    first_step = train("embeddings", "first_step", first_settings, {})
    trials = {}
    for name in options.strategies:
        trial = {"part": "trial", "strategy": name}
        trials[f"sweep-{name}"] = first_step if name == "embeddings" else train(name, "mend", trial, {})
    models = {"repaired": first_step}
    if options.strategies != ["embeddings"]:
        models = {part: train(part, "mend", {"part": part}, trials) for part in ("repaired", "twin", "control")}
    file = f"verification/{_run(config, 'audit')}-*.parquet"
    proof = plan.add("probe", "stages.audit:proof", file, settings, inputs | trials | models, source.context)
    runs = [RepairRun(**_keys(config), proof=proof, export=models["repaired"])]
    plan.conclude("planted.repairing", runs, reads="proof", tables="reliance", pages="repair.json")


def subject_source(plan: Plan, config: Verb) -> Source:
    """Returns what a job needs to load a verb's model, with its threshold."""
    model = config.model
    if names_function(model):
        source = Source({"subject": [model, plan.content("function", model)]}, {}, {"subject": model})
    elif names_pickle(model):
        source = Source({"subject": plan.content("data", existing(model, "model"))}, {}, {"subject": model})
    else:
        source = plan.model_source(model, config.revision)
    settings = config.model_dump(include={"threshold", "content"}, exclude_none=True)
    return source | Source(settings, context={"model": {}, **plan.hardware})


def _keys(config: Audit | Repair) -> dict[str, Any]:
    return {"dataset": config.dataset.name, "shortcut": None, "model": config.model_name, "seed": config.options.seed}


def _run(config: Audit | Repair, name: str) -> str:
    return f"{config.dataset.name}/{name}/{config.model_name}/seed{config.options.seed}"
