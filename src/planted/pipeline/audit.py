"""The jobs of an audit, and those of a repair."""

from pathlib import Path

from planted.config.load import as_name
from planted.config.methods import parse_method
from planted.config.verbs import Audit, Repair, Verb
from planted.pipeline.plan import Plan, Source
from planted.store.files import digest
from planted.store.user_code import names_function

EXPLAINED = 400  # of the search's texts


def audit(plan: Plan, config: Audit) -> None:
    source, run, options = subject_source(plan, config.model), _run(config, "audit"), config.options
    corpus = plan.corpus(config.dataset, "stages.corpus:for_audit", examples=config.examples)
    inputs = source.inputs | {"corpus": corpus}
    if not options.only:
        method, model = parse_method(config.method), source | Source(inputs={"rows": corpus})
        rows = {
            "file": "search.parquet",
            "examples": min(config.examples, EXPLAINED),
            "seed": options.seed,
            "level": "word",
        }
        folder = f"attributions/{run}-{digest([model.settings, model.inputs])}"
        inputs["attributions"] = plan.explain(folder, method.group, [method], rows, model)
    settings = source.settings | {"options": options.model_dump(), "seed": options.seed, "asked": config.asked}
    findings = plan.add(
        "probe", "stages.audit:probe", f"verification/{run}-*.parquet", settings, inputs, source.context
    )
    plan.conclude("planted.auditing", [{"findings": findings}], "findings", "audit findings", pages="audit.json")


def repair(plan: Plan, config: Repair) -> None:
    source, options = subject_source(plan, config.model), config.options
    inputs = source.inputs | {"corpus": plan.corpus(config.dataset, "stages.corpus:for_repair", repair=True)}
    settings = source.settings | {"options": options.model_dump(), "seed": options.seed}

    def train(part: str, **more: str) -> str:
        folder = f"checkpoints/{_run(config, 'repair.' + more.get('strategy', part))}-*"
        return plan.add(
            "train", "stages.audit:mend", folder, settings | more | {"part": part}, {**inputs}, source.context
        )

    inputs |= {f"sweep-{name}": train("trial", strategy=name) for name in options.strategies}
    inputs |= {part: train(part) for part in ("repaired", "twin", "control")}
    file = f"verification/{_run(config, 'audit')}-*.parquet"
    proof = plan.add("probe", "stages.audit:proof", file, settings, inputs, source.context)
    runs = [{"proof": proof, "export": inputs["repaired"]}]
    plan.conclude("planted.repairing", runs, "proof", "reliance", pages="repair.json model/config.json")


def subject_source(plan: Plan, model: str) -> Source:
    if names_function(model):
        source = Source({"subject": [model, plan.content("function", model)]}, {}, {"subject": model})
    else:
        source = plan.model_source(model)
    return source | Source(context={"model": {}, **plan.hardware})


def _run(config: Audit | Repair, name: str) -> str:
    return f"{config.dataset.name}/{name}/{model_name(config)}/seed{config.options.seed}"


def model_name(config: Verb) -> str:
    return as_name(Path(config.model).name)
