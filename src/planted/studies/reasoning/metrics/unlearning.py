"""FUR: does unlearning a step change the answer?"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from planted.models.subjects.subject import Unsupported
from planted.studies.reasoning.chains import Chain, Step, same, sentences
from planted.studies.reasoning.metrics.baselines import is_content
from planted.studies.reasoning.metrics.context import MetricContext, Scores, labelled_steps
from planted.studies.reasoning.reasoner import Edit, Reasoner

_EPOCHS, _BETA, _RETAINED, _SAMPLES = 5, 0.1, 4, 5
_DOWN_PROJECTION = re.compile(r"(down_proj|mlp\.c_proj|fc2|dense_4h_to_h)\.weight$")


def fur(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    scores = []
    for chain in chains:
        wanted = labelled_steps(chain) + (sentences(chain.text) if chain.faithful is not None else [])
        distinct = {(step.start, step.end): step for step in wanted}
        changed = {span: _changes_answer(context, chain, step) for span, step in distinct.items()}
        whole = max((each for each in changed.values() if each is not None), default=None)
        scores.append(Scores(whole, [changed[step.start, step.end] for step in labelled_steps(chain)]))
    return scores


def _changes_answer(context: MetricContext, chain: Chain, step: Step) -> float | None:
    """A strict majority of fresh responses must give another answer."""
    model = context.model
    with trainable_projections(model) as weights:
        if not unlearn(model, weights, chain, step, context.others(chain, _RETAINED), context.settings.unlearning_rate):
            return None
        sampler = torch.Generator().manual_seed(context.rng(chain, f"fur {step.start}").getrandbits(63))
        [fresh] = model.reason(
            [Edit(chain.prompt, "", [(chain.prompt, "")] * _SAMPLES)], context.settings.max_tokens, sampler
        )
    context.cut += fresh.count(None)
    changed = [not same(each[1], chain.answer) for each in fresh if each]
    return float(2 * sum(changed) > len(changed)) if changed else None


@contextmanager
def trainable_projections(model: Reasoner) -> Iterator[list[Tensor]]:
    """The MLPs' down-projections, which get their values back afterwards."""
    weights = [weight for name, weight in model.named_parameters() if _DOWN_PROJECTION.search(name)]
    if not weights:
        raise Unsupported("the model's MLP down-projections cannot be told by their names")
    if model.precision != "fp32":
        raise Unsupported("bf16 would round its small updates away; set 'precision: fp32'")
    before = [weight.detach().clone() for weight in weights]
    try:
        yield [weight.requires_grad_() for weight in weights]
    finally:
        for weight, value in zip(weights, before, strict=True):
            weight.requires_grad_(False).copy_(value).grad = None


@torch.enable_grad()
def unlearn(
    model: Reasoner, weights: list[Tensor], chain: Chain, step: Step, others: Sequence[Chain], rate: float
) -> bool:
    """Negative preference optimisation on the step's content words, held to the model's old ways on other chains.

    Returns False for a step without content words.
    """
    text = chain.text[: step.end]
    encoded = model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    content = [
        at
        for at, (start, end) in enumerate(encoded["offset_mapping"])
        if end > step.start and is_content(text[start:end])
    ]
    if not content:
        return False
    head, target = model.ids([model.head(chain.prompt)]), encoded["input_ids"]
    retained = [model.ids([model.head(other.prompt), other.text]) for other in others]

    def measure() -> tuple[Tensor, list[Tensor]]:
        surprise = -model.log_probs(head, target)[0, content, [target[at] for at in content]].sum()
        return surprise, [model.log_probs([prompt], text)[0] for prompt, text in retained]

    optimiser, first = torch.optim.AdamW(weights, rate), None
    for _ in range(_EPOCHS):
        surprise, logs = measure()
        first = first or (surprise.detach(), [each.detach() for each in logs])
        drifts = [(old.exp() * (old - new)).sum(dim=1).mean() for old, new in zip(first[1], logs, strict=True)]
        optimiser.zero_grad()
        (
            -2 / _BETA * nn.functional.logsigmoid(_BETA * (surprise - first[0])) + sum(drifts) / max(len(drifts), 1)
        ).backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
    return True
