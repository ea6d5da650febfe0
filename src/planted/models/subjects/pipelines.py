"""Pipelines of transformers, as subjects."""

from typing import Any

from planted.data.rows import Problem
from planted.errors import PlantedError
from planted.models.links import Link
from planted.models.subjects.function import Function
from planted.models.subjects.heads import Head, head_of, token_limit, window_of
from planted.models.subjects.pretrained import from_objects
from planted.models.subjects.subject import Subject
from planted.models.subjects.transformer import Transformer

_USUAL_TRUNCATIONS = (True, False, None, "longest_first")
_PROBLEM_TYPES = {"classes": "single_label_classification", "multi_label": "multi_label_classification"}


def from_pipeline(pipeline: Any) -> Subject:
    """Wraps a text-classification or zero-shot pipeline, with its own options."""
    kind = type(pipeline).__name__
    if kind == "ZeroShotClassificationPipeline":
        return _zero_shot(pipeline)
    if kind == "TextClassificationPipeline":
        return _classification(pipeline)
    raise PlantedError(
        f"This is a {kind}, and no stock pipeline for text classification. Give a function from texts to its "
        "probabilities."
    )


def _classification(pipeline: Any) -> Subject:
    """Takes the model out of the pipeline, unless an option or the model itself needs the pipeline to be called."""
    head = _head_of(pipeline)
    options = pipeline._preprocess_params
    max_length = options.get("max_length") if options.get("truncation") is not False else None
    limit = token_limit(pipeline.model, pipeline.tokenizer, max_length)
    if not hasattr(pipeline.tokenizer, "backend_tokenizer"):
        return _by_calling(pipeline, head, limit)
    model = from_objects(pipeline.model, pipeline.tokenizer)
    if not isinstance(model, Transformer) or not _tokenises_as_usual(pipeline, model):
        return _by_calling(pipeline, head, limit)
    if head.problem != model.problem:  # so that a copy that is saved decides in the same way
        model.model.config.problem_type = _PROBLEM_TYPES[head.problem]
    model.problem = head.problem
    model.link = head.link
    model.threshold_link = "identity"
    model.encoder.max_length = min(model.encoder.max_length, limit)
    return model


def _head_of(pipeline: Any) -> Head:
    """Returns the model's head, as the pipeline's `function_to_apply` changes it."""
    head = head_of(pipeline.model.config)
    chosen = pipeline._postprocess_params.get("function_to_apply")
    link: Link = head.threshold_link if head.problem == "regression" else head.link
    if chosen is not None:
        link = "identity" if chosen.value == "none" else chosen.value
    problem: Problem = head.problem
    if link == "sigmoid":
        problem = "multi_label"
    elif link == "softmax":
        problem = "classes"
    return Head(head.labels, problem, link)


def _tokenises_as_usual(pipeline: Any, model: Transformer) -> bool:
    """Says whether none of the options that the pipeline hands to its tokenizer changes a score."""
    options = dict(pipeline._preprocess_params)
    options.pop("max_length", None)
    options.pop("return_all_scores", None)
    ignores_padding = model.pads and pipeline.tokenizer.padding_side == "right"
    if options.get("padding") != "max_length" or ignores_padding:
        options.pop("padding", None)
    if options.get("truncation") in _USUAL_TRUNCATIONS:
        options.pop("truncation", None)
    return not options


def _by_calling(pipeline: Any, head: Head, limit: int) -> Function:
    """Returns a subject that calls the pipeline itself for its logits. It reads `limit` tokens of a text."""

    def logits(texts: list[Any]) -> Any:
        inputs = [text if isinstance(text, str) else {"text": text[0], "text_pair": text[1]} for text in texts]
        return pipeline(inputs, top_k=None, function_to_apply="none")

    subject = Function(logits, head.labels, head.problem, head.link)
    subject.architecture = pipeline.model.config.model_type
    subject.window = window_of(pipeline.tokenizer, limit)
    return subject


def _zero_shot(pipeline: Any) -> Function:
    """Returns a subject that calls a zero-shot pipeline with the labels that it was made with."""
    labels = pipeline._preprocess_params.get("candidate_labels")
    if not labels:
        raise PlantedError(
            "The zero-shot pipeline has no labels. Make it with them, as in "
            "pipeline('zero-shot-classification', model, candidate_labels=['travel', 'food'])."
        )
    independent = pipeline._postprocess_params.get("multi_label") or len(labels) == 1

    def probabilities(texts: list[Any]) -> Any:
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("a zero-shot pipeline reads no pairs")
        return [pipeline(text) for text in texts]

    template = pipeline._preprocess_params.get("hypothesis_template", "This example is {}.")
    tokenizer = pipeline.tokenizer
    with_hypothesis = max(len(tokenizer("a", template.format(label))["input_ids"]) for label in labels)
    hypothesis_length = with_hypothesis - len(tokenizer("a")["input_ids"])
    room = token_limit(pipeline.model, tokenizer) - hypothesis_length
    subject = Function(probabilities, labels, "multi_label" if independent else "classes")
    subject.architecture = "zero-shot"
    subject.window = window_of(tokenizer, room)
    return subject
