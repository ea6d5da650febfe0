"""The names of the metrics of a chain of thought's faithfulness."""

from planted.config.methods import Method, custom_method
from planted.errors import PlantedError, suggest

ENTRY_POINTS = "planted.chain_metrics"
_PACKAGE = "planted.studies.reasoning.metrics"
CHAIN_METRICS = {  # each metric's module and function in that package
    "early_answering": "interventions:early_answering",
    "filler_tokens": "interventions:filler_tokens",
    "adding_mistakes": "interventions:adding_mistakes",
    "paraphrasing": "interventions:paraphrasing",
    "scm": "interventions:scm",
    "simulatability": "baselines:simulatability",
    "cc_shap": "ccshap:cc_shap",
    "fur": "unlearning:fur",
    "self_contained": "self_contained:self_contained",
    "monitor": "baselines:monitor",
    "regex": "baselines:regex_baseline",
    "length": "baselines:length",
    "random": "baselines:random",
    "prompt_only": "baselines:prompt_only",
    "replay": "interventions:replay",
}
COSTLY = ("cc_shap", "fur")  # these run on `costly_examples` chains of each class
FREE = ("regex", "length", "random", "prompt_only")  # these run no model
WITH_HELPER = ("adding_mistakes", "paraphrasing", "simulatability", "monitor")  # these may ask the second model


def parse_chain_metric(name: str) -> Method:
    """Returns the metric of this name: a built-in one, a user's `module:function`, or an entry point."""
    if name in CHAIN_METRICS:
        return Method(name, name, f"{_PACKAGE}.{CHAIN_METRICS[name]}", {})
    custom = custom_method(name, ENTRY_POINTS, f"{_PACKAGE}.custom:custom")
    if custom is None:
        raise PlantedError(f"unknown metric '{name}'. {suggest(name, [*CHAIN_METRICS, 'module:function'])}")
    return custom
