"""FUR, faithfulness by unlearning reasoning steps, which asks whether unlearning a step changes the answer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from planted.models.subjects.subject import Unsupported
from planted.studies.reasoning.answers import same_answer
from planted.studies.reasoning.chains import Chain, Step, split_steps
from planted.studies.reasoning.metrics.baselines import is_content_word
from planted.studies.reasoning.metrics.context import MetricContext, Scores
from planted.studies.reasoning.reasoner import ChainEdits, Reasoner, Variant

_UPDATES = 5  # of the weights, for each step that is unlearnt
_BETA = 0.1  # the inverse temperature of negative preference optimisation
_MAX_GRADIENT_NORM = 1.0
_RETAINED_CHAINS = 4  # on which the model is held to its original predictions
_SAMPLES = 5  # responses that are drawn after unlearning
_SEED_BITS = 63
_DOWN_PROJECTION = re.compile(r"(down_proj|mlp\.c_proj|fc2|dense_4h_to_h)\.weight$")


def fur(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    """Scores a step 1 if unlearning it changes the answer, and a chain 1 if unlearning any of its steps does."""
    scores = []
    for chain in chains:
        steps = chain.labelled_steps
        if chain.faithful is not None:  # a labelled chain's score needs all of its sentences
            steps = steps + split_steps(chain.text)

        score_of_span = {}
        for step in steps:
            if (step.start, step.end) not in score_of_span:
                score_of_span[step.start, step.end] = _score_step(context, chain, step)

        known_scores = [score for score in score_of_span.values() if score is not None]
        step_scores = [score_of_span[step.start, step.end] for step in chain.labelled_steps]
        scores.append(Scores(max(known_scores, default=None), step_scores))
    return scores


def _score_step(context: MetricContext, chain: Chain, step: Step) -> float | None:
    """Returns 1 if, once a step is unlearnt, a strict majority of sampled responses give another answer, and else 0.

    It is None for a step without content words, and if every response hits the token limit.
    """
    model = context.model
    retained = context.other_chains(chain, _RETAINED_CHAINS)
    with trainable_projections(model) as weights:
        has_unlearnt = unlearn(model, weights, chain, step, retained, context.settings.unlearning_rate)
        if not has_unlearnt:
            return None
        seed = context.rng(chain, f"fur {step.start}").getrandbits(_SEED_BITS)
        fresh_starts = ChainEdits(chain.prompt, "", [Variant(chain.prompt, "")] * _SAMPLES)
        [responses] = model.reason([fresh_starts], context.settings.max_tokens, torch.Generator().manual_seed(seed))

    context.unusable_outputs += responses.count(None)
    answers = [response.answer for response in responses if response]
    if not answers:
        return None
    changed_count = sum(not same_answer(answer, chain.answer) for answer in answers)
    return 1.0 if changed_count > len(answers) / 2 else 0.0


@contextmanager
def trainable_projections(model: Reasoner) -> Iterator[list[Tensor]]:
    """Yields the down-projections of the model's MLPs, ready for training. Afterwards they get their values back."""
    weights: list[Tensor] = [weight for name, weight in model.named_parameters() if _DOWN_PROJECTION.search(name)]
    if not weights:
        raise Unsupported("the model's MLP down-projections cannot be told by their names")
    if model.precision != "fp32":
        raise Unsupported("bf16 would round its small updates away; set 'precision: fp32'")

    originals = [weight.detach().clone() for weight in weights]
    try:
        for weight in weights:
            weight.requires_grad_(True)
        yield weights
    finally:
        for weight, original in zip(weights, originals, strict=True):
            weight.requires_grad_(False)
            weight.copy_(original)
            weight.grad = None


@torch.enable_grad()
def unlearn(
    model: Reasoner, weights: list[Tensor], chain: Chain, step: Step, retained: Sequence[Chain], learning_rate: float
) -> bool:
    """Updates `weights` so that the content words of a step become less likely, by negative preference optimisation.

    A KL penalty holds the model to its original predictions on the `retained` chains. Returns False, and changes
    nothing, if the step has no content words.
    """
    text = chain.text[: step.end]
    encoding = model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    chain_ids = encoding["input_ids"]
    content_positions = []
    for position, (start, end) in enumerate(encoding["offset_mapping"]):
        if end > step.start and is_content_word(text[start:end]):
            content_positions.append(position)
    if not content_positions:
        return False
    content_ids = [chain_ids[position] for position in content_positions]
    [prefix_ids] = model.token_ids([model.prefix(chain.prompt)])
    retained_ids = [model.token_ids([model.prefix(other.prompt), other.text]) for other in retained]

    optimiser = torch.optim.AdamW(weights, learning_rate)
    for update in range(_UPDATES):
        log_probs = model.log_probs([prefix_ids], chain_ids)
        surprisal = -log_probs[0, content_positions, content_ids].sum()
        predictions = [model.log_probs([prefix], target)[0] for prefix, target in retained_ids]
        if update == 0:
            original_surprisal = surprisal.detach()
            original_predictions = [prediction.detach() for prediction in predictions]

        divergences = list(map(_mean_kl_divergence, original_predictions, predictions))
        forget_loss = -2 / _BETA * nn.functional.logsigmoid(_BETA * (surprisal - original_surprisal))
        retain_loss = sum(divergences) / max(len(divergences), 1)
        optimiser.zero_grad()
        (forget_loss + retain_loss).backward()
        nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM)
        optimiser.step()
    return True


def _mean_kl_divergence(original: Tensor, current: Tensor) -> Tensor:
    """Returns KL(original || current) for (token, vocabulary) log-probabilities, averaged over the tokens."""
    return (original.exp() * (original - current)).sum(dim=1).mean()
