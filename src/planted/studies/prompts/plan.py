"""The jobs of the prompt study."""

from itertools import product

from planted.config.methods import group_methods
from planted.config.parts import Model
from planted.config.schema import Config
from planted.pipeline.paths import existing
from planted.pipeline.plan import Plan, Source
from planted.store.files import digest
from planted.studies.prompts.passages import read_passages
from planted.studies.prompts.runs import PromptRun

_STAGES = "studies.prompts.stages"
_DATASET = "passages"  # the study takes no data sets, so its tables and folders have this name in their place


def add_jobs(plan: Plan, config: Config) -> None:
    """Plans a run for each model, variant and seed."""
    options = config.prompts
    passages = plan.table(options.passages, _DATASET, options.subset)
    is_local_file = not passages.inputs
    if is_local_file:
        # Reading it now reports a missing column before any job starts.
        read_passages(existing(options.passages, _DATASET), options.column)
    runs = []
    for model, variant, seed in product(config.models, options.variants, config.seeds):
        runs.append(_plan_run(plan, config, passages, model, variant, seed))
    plan.conclude(__package__, runs, reads="cases scores", tables="prompts yield")


def _plan_run(plan: Plan, config: Config, passages: Source, model: Model, variant: str, seed: int) -> PromptRun[str]:
    """Plans drawing and verifying one variant's cases for a model, and explaining them with each group of methods."""
    source = plan.model_source(model.pretrained, model.revision)
    source |= Source({"seed": seed, "precision": config.precision}, context={"model": {}, **plan.hardware})
    model_digest = digest([source.settings, source.inputs])
    folder = f"measurements/{_DATASET}/{variant}/{model.name}/seed{seed}-{model_digest}"

    case_settings = config.prompts.model_dump(include={"column", "sentences"})
    case_settings |= {"variant": variant, "examples": config.examples}
    cases_source = source | passages | Source(case_settings)
    cases = plan.measure_from(f"{_STAGES}:verified_cases", f"{folder}/cases", cases_source)

    score_tables = []
    for group, methods in group_methods(config.methods).items():
        settings = {"methods": [method.name for method in methods], "examples": config.examples}
        settings |= plan.function(methods[0])
        scores_source = source | Source(settings, {"cases": cases})
        table = plan.measure_from(f"{_STAGES}:explain_cases", f"{folder}/{group}", scores_source, methods[0].module)
        score_tables.append(table)
    return PromptRun(dataset=_DATASET, shortcut=variant, model=model.name, seed=seed, cases=cases, scores=score_tables)
