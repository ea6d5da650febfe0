"""The checks that compare several keys of an experiment's config. Each raises a ValueError that names the fix."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, get_args

from planted.config.parts import Dataset, Limit
from planted.config.section import Section
from planted.errors import suggest

if TYPE_CHECKING:
    from planted.config.schema import Config

PROTOCOL_KEYS = ("shortcuts", "limits", "verify")  # these are for one rule in each model, so a battery takes none


def check_across_keys(config: "Config") -> None:
    """Raises a ValueError for the first way in which the config's keys contradict one another."""
    _check_battery(config)
    _check_limits(config)
    _check_options_belong_to_study(config)
    _check_human_rationales(config)
    _check_fine_tuned_models(config)
    _check_prompts(config)
    _check_reasoning(config)
    _check_images(config)
    _check_guided(config)
    _check_interactions(config)
    _check_enough_test_examples(config)


def _check_battery(config: "Config") -> None:
    """Refuses a battery beside the keys for one rule in each model, or in a study that plants no shortcuts."""
    if not config.battery:
        return
    for key in PROTOCOL_KEYS:
        if getattr(config, key) != type(config).model_fields[key].default:
            raise ValueError(f"'{key}' does not go with 'battery'. Remove one of the two.")
    if not config.plants_shortcuts:
        raise ValueError("this study takes no 'battery'. Remove it, or add `battery=false` after --config.")


def _check_limits(config: "Config") -> None:
    """Refuses limits in a study that takes none, a limit that matches nothing, and limits that leave no run."""
    if not config.limits:
        return
    if config.study != "shortcuts" and not _scores_human_rationales(config):
        raise ValueError("only the study 'shortcuts' and that of human rationales take 'limits'. Remove them.")
    for limit in config.limits:
        if config.study == "rationales" and (limit.shortcuts or limit.seeds or limit.placebo is not None):
            raise ValueError("with human rationales, a limit names only 'datasets', 'models' and 'methods'. Change it.")
        _check_names_in_limit(limit, config)
        unknown_seeds = set(limit.seeds or ()) - set(config.seeds)
        if unknown_seeds:
            raise ValueError(
                f"a limit names the seed {min(unknown_seeds)}. Add it to 'seeds', or take it from the limit."
            )
        if limit.placebo and not any(shortcut.placebo for shortcut in config.shortcuts):
            raise ValueError("a limit is for the placebo, but no shortcut has one. Remove that limit.")
    if not config.runs:
        raise ValueError("the 'limits' leave nothing to run. Raise or remove one.")


def _check_names_in_limit(limit: Limit, config: "Config") -> None:
    """Refuses a limit that names a data set, shortcut, model or method which the experiment does not have."""

    def unknown(name: str, key: str, known: list[str]) -> ValueError:
        return ValueError(f"a limit names '{name}', which is not among the '{key}'. {suggest(name, known)}")

    for key in "datasets", "shortcuts", "models":
        known = [entry.name for entry in getattr(config, key)]
        for name in getattr(limit, key) or ():
            if name not in known:
                raise unknown(name, key, known)
    for pattern in limit.methods or ():
        if not any(fnmatchcase(method, pattern) for method in config.methods):
            raise unknown(pattern, "methods", config.methods)


def _check_options_belong_to_study(config: "Config") -> None:
    """Refuses options under the name of a study that is not the one to run."""
    studies = get_args(type(config).model_fields["study"].annotation)
    for study in studies:
        options = getattr(config, study, None)
        if study == config.study or not isinstance(options, Section):
            continue
        defaults = type(options)()
        if options != defaults:
            raise ValueError(f"there are options under '{study}', but 'study' is {config.study}. Set 'study: {study}'.")


def _scores_human_rationales(config: "Config") -> bool:
    return config.study == "rationales" and not config.plants_shortcuts


def _check_human_rationales(config: "Config") -> None:
    """Requires human rationales in the data where the experiment needs them, and refuses them where it has no use."""
    needs_rationales = _scores_human_rationales(config)
    scores_only_real_pairs = config.study == "interactions" and not config.interactions.planted
    may_have_rationales = config.study == "guided" or scores_only_real_pairs
    for dataset in config.datasets:
        if needs_rationales and not dataset.has_rationales:
            raise ValueError(
                f"data set '{dataset.name}' has no rationales. Give 'eraser' or a 'rationale' column, or set "
                "'rationales: {truth: planted}'."
            )
        if dataset.has_rationales and not needs_rationales and not may_have_rationales:
            raise ValueError(f"data set '{dataset.name}' has human rationales. Set 'study: rationales'.")
    if config.rationales.select_then_predict and not needs_rationales:
        raise ValueError("'select_then_predict' learns from human rationales. Remove it.")


def _check_fine_tuned_models(config: "Config") -> None:
    """Refuses a `fine_tuned` model, which is used as it is, in an experiment that has to train its models."""
    if _scores_human_rationales(config) and not config.rationales.select_then_predict:
        return
    if config.study == "interactions" and not config.interactions.planted:
        return
    other_fix = ", or set 'interactions: {planted: false}'" if config.study == "interactions" else ""
    for model in config.models:
        if model.fine_tuned:
            raise ValueError(f"this experiment trains '{model.name}'. Write 'pretrained' for 'fine_tuned'{other_fix}.")


def _check_prompts(config: "Config") -> None:
    """Requires pretrained models and no data sets in the study `prompts`."""
    if config.study != "prompts":
        return
    if config.datasets or not all(model.pretrained for model in config.models):
        raise ValueError(
            "'prompts' takes 'passages' in place of 'datasets', and models as {name: ..., pretrained: ...}."
        )


def _check_reasoning(config: "Config") -> None:
    """Requires the data sets, models and seeds of the study `reasoning` to suit its source of chains."""
    if config.study != "reasoning":
        return
    source = config.reasoning.source
    if config.datasets or (config.models and source == "planted"):
        raise ValueError("'reasoning' takes no 'datasets', and 'models' only with another 'source'. Remove them.")
    if (source == "chat" and not config.models) or not all(model.pretrained for model in config.models):
        raise ValueError("name each chat model under 'models', as {name: ..., pretrained: ...}.")
    model_names = [model.name for model in config.models]
    if source == "bonafide" and (len(config.seeds) > 1 or "others" in model_names):
        raise ValueError("BonaFide's chains are fixed. Give one seed, and call no model 'others'.")


def _check_images(config: "Config") -> None:
    """Refuses a mix of images and text among the data sets and models, and images in any study but `guided`."""
    is_for_images = [bool(dataset.objects) for dataset in config.datasets]
    is_for_images += [model.reads_images for model in config.models]
    if not any(is_for_images):
        return
    if not all(is_for_images):
        raise ValueError("images and text are mixed. Use 'objects' with a cnn or resnet, in a config of their own.")
    if config.study != "guided":
        raise ValueError("only one study takes images. Set 'study: guided'.")


def _check_guided(config: "Config") -> None:
    """Refuses the guided study's `audit` and `remedies` for data or models that they do not work on."""
    has_images = any(dataset.objects for dataset in config.datasets)
    has_rationales = any(dataset.has_rationales for dataset in config.datasets)
    only_transformers = not any(model.architecture for model in config.models)
    if config.guided.audit and (has_images or has_rationales):
        raise ValueError("'audit' is for text without rationales of its own. Remove it.")
    if config.guided.remedies and (has_rationales or not only_transformers):
        raise ValueError("'remedies' are for a transformer, and a cue of words. Remove them.")


def _check_interactions(config: "Config") -> None:
    """Refuses SpanEx outside the study `interactions`, and requires that study to have pairs to score."""
    options = config.interactions
    for dataset in config.datasets:
        if dataset.spanex and config.study != "interactions":
            raise ValueError(f"data set '{dataset.name}' has human interactions. Set 'study: interactions'.")
        if not dataset.sources and not all(model.fine_tuned for model in config.models):
            raise ValueError(f"SpanEx has nothing to train on. Give data set '{dataset.name}' a 'train' file too.")
        if config.study != "interactions":
            continue
        scores_real_pairs = options.perturbation or dataset.spanex
        if not (options.planted or scores_real_pairs):
            raise ValueError("there is nothing to score. Under 'interactions', turn on 'planted' or 'perturbation'.")
        if scores_real_pairs and _has_single_texts(dataset):
            raise ValueError(f"scoring real pairs needs sentence pairs, and '{dataset.name}' has none. Change it.")


def _has_single_texts(dataset: Dataset) -> bool:
    """Says whether the config alone shows that a data set has no sentence pairs."""
    return bool(dataset.builtin) or (dataset.text is not None and len(dataset.text) == 1)


def _check_enough_test_examples(config: "Config") -> None:
    """Refuses to explain more examples than a shortcut's synthetic test set has."""
    if config.battery or not config.plants_shortcuts:
        return
    for shortcut in config.shortcuts:
        if config.examples > shortcut.test_examples:
            raise ValueError(
                f"'examples' is {config.examples}, but shortcut '{shortcut.name}' has {shortcut.test_examples} test "
                "examples. Lower 'examples', or raise the shortcut's 'test_examples'."
            )
