"""SpanEx's extraction (Ray Choudhury et al. 2023): span pairs from the communities of one head's attention graph."""

from collections.abc import Sequence
from itertools import chain, product

import networkx as nx
import numpy as np
import torch
from torch import Tensor, nn

from planted.annotations.rationales import runs_of
from planted.config.methods import Method
from planted.errors import PlantedError
from planted.methods.passes import Task
from planted.models.batcher import run_packed
from planted.models.encoding import Example
from planted.models.precision import layer_stack
from planted.models.subjects.classifier import Batch, Classifier
from planted.models.subjects.subject import Unsupported
from planted.models.subjects.views import Views
from planted.studies.interactions.methods.words import Pairs, word_counts

_MIX_STEPS = 300
_MIX_LEARNING_RATE = 0.02
_MIN_MODULARITY_GAIN = 1e-7  # Louvain stops at a level that gains less
_SEED_LIMIT = 2**31


def louvain(task: Task, method: Method, layer: int, mixed_head: int | None) -> Pairs:
    """Returns the span pairs in the Louvain communities of one attention head.

    `layer` counts from 1, or back from -1. `mixed_head` is the head that `scalar_mix` chose, for `louvain-mix`.
    """
    rng = task.rng(0, "louvain")
    batch = task.batch(np.zeros(1, dtype=int))
    attentions, states = _attentions_and_states(task.model, batch)
    if abs(layer) > len(attentions):
        raise PlantedError(f"'layer' is {layer}, but the model has {len(attentions)} layers. Lower it.")
    layer_index = layer - 1 if layer > 0 else layer
    heads = attentions[layer_index][0].cpu().double().numpy()  # (head, token, token)

    if method.options["head"] == "weight":
        head = _head_by_classifier_weight(task.model, states[0], task.targets[0], len(heads))
    elif mixed_head is not None:
        head = mixed_head
    else:
        head = int(rng.integers(len(heads)))
    task.work += 1
    return span_pairs(heads[head], task.examples[0], seed=int(rng.integers(_SEED_LIMIT)))


def span_pairs(attention: np.ndarray, example: Example, seed: int) -> Pairs:
    """Returns the span pairs in the communities of a (token, token) attention matrix.

    Within a community, each run of whole words in the first text is paired with each run in the second. A pair's
    score is the mean attention between its spans, in both directions.
    """
    graph = _cross_attention_graph(attention, example)
    communities = nx.community.louvain_communities(graph, threshold=_MIN_MODULARITY_GAIN, seed=seed)

    word_of_token = example.words
    tokens_per_word = np.bincount(word_of_token[~example.special])
    first_count, _ = word_counts(example)
    in_first_text = np.arange(len(tokens_per_word)) < first_count
    mutual_attention = (attention + attention.T) / 2

    spans = []
    scores = []
    for community in communities:
        tokens_in_community = np.bincount(word_of_token[list(community)], minlength=len(tokens_per_word))
        is_whole = tokens_in_community == tokens_per_word
        first_runs = runs_of(is_whole & in_first_text)
        second_runs = runs_of(is_whole & ~in_first_text)
        for (first_start, first_end), (second_start, second_end) in product(first_runs, second_runs):
            first_tokens = (word_of_token >= first_start) & (word_of_token < first_end)
            second_tokens = (word_of_token >= second_start) & (word_of_token < second_end)
            spans.append([first_start, first_end, second_start, second_end])
            scores.append(mutual_attention[np.ix_(first_tokens, second_tokens)].mean())
    return Pairs(np.array(spans, dtype=int).reshape(-1, 4), np.array(scores))


def scalar_mix(model: Classifier, examples: Sequence[Example], labels: np.ndarray, seed: int) -> int:
    """Returns the head whose slice of the pooled state a linear classifier relies on most, with the model frozen."""
    slices_by_example: dict[int, Tensor] = {}

    def store_slices(indices: np.ndarray) -> None:
        batch = model.collate([examples[index] for index in indices])
        attentions, states = _attentions_and_states(model, batch)
        linears = _classifier_layers(model)
        has_pooler = len(linears) > 1
        pooled = linears[0](states) if has_pooler else states
        head_count = attentions[-1].shape[1]
        batch_slices = pooled.view(len(indices), head_count, -1).cpu()
        slices_by_example.update(zip(indices.tolist(), batch_slices, strict=True))

    run_packed(model, [len(example) for example in examples], store_slices)
    slices = torch.stack([slices_by_example[index] for index in range(len(examples))])
    return most_weighted_head(slices, torch.from_numpy(labels), len(model.labels), seed)


@torch.enable_grad()
def most_weighted_head(slices: Tensor, labels: Tensor, classes: int, seed: int) -> int:
    """Fits a linear classifier on a learnt mix of (example, head, dim) slices, and returns the mix's heaviest head."""
    torch.manual_seed(seed)
    linear = nn.Linear(slices.shape[2], classes)
    head_logits = torch.zeros(slices.shape[1], requires_grad=True)
    scale = torch.ones((), requires_grad=True)
    optimiser = torch.optim.AdamW([head_logits, scale, *linear.parameters()], _MIX_LEARNING_RATE)
    for _ in range(_MIX_STEPS):
        optimiser.zero_grad()
        head_weights = scale * head_logits.softmax(dim=0)
        loss = nn.functional.cross_entropy(linear(head_weights @ slices), labels)
        loss.backward()
        optimiser.step()
    return int(head_logits.argmax())


def _cross_attention_graph(attention: np.ndarray, example: Example) -> nx.DiGraph:
    """Returns the directed graph of the attention between the two texts' tokens, without the special tokens."""
    first_tokens = np.flatnonzero(~example.special & (example.segments == 0)).tolist()
    second_tokens = np.flatnonzero(~example.special & (example.segments == 1)).tolist()
    graph = nx.DiGraph()
    graph.add_nodes_from(first_tokens + second_tokens)
    for source, target in chain(product(first_tokens, second_tokens), product(second_tokens, first_tokens)):
        if attention[source, target] != 0:
            graph.add_edge(source, target, weight=attention[source, target])
    return graph


def _head_by_classifier_weight(model: Classifier, state: Tensor, label: int, head_count: int) -> int:
    """Returns the head whose slice of `state` has the greatest sum of the label's weights, signed like the state."""
    weights = _classifier_matrix(model)[label]
    signed_weights = torch.where(state > 0, weights, -weights)
    head_totals = signed_weights.view(head_count, -1).sum(dim=1)
    return int(head_totals.argmax())


@torch.no_grad()
def _attentions_and_states(model: Classifier, batch: Batch) -> tuple[Sequence[Tensor], Tensor]:
    """Runs the model, and returns each layer's attention and the (example, dim) states that its classifier reads."""
    states: list[Tensor] = []

    def record_input(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        states.append(inputs[0])

    with _classifier_layers(model)[0].register_forward_pre_hook(record_input):
        _, attentions = model.attentions(model.embeddings(batch.ids), batch)
    return attentions, states[0]


def _classifier_layers(model: Classifier) -> list[nn.Linear]:
    """Returns the linear layers after the transformer's stack: the pooler, if there is one, and the classifier."""
    stack = layer_stack(model)
    if stack is None:
        raise Unsupported("the model has no self-attention")
    stack_modules = set(stack.modules())
    linears = []
    for module in model.modules():
        if isinstance(module, nn.Linear) and module not in stack_modules:
            linears.append(module)
    if not linears or any(linear.in_features != model.width for linear in linears):
        raise Unsupported("the model's head is not a chain of linear layers")
    return linears


def _classifier_matrix(model: Classifier) -> Tensor:
    """Returns the (class, dim) matrix that the pooler and classifier amount to without biases and nonlinearity."""
    matrix = torch.eye(model.width, device=model.device)
    for linear in _classifier_layers(model):
        matrix = linear.weight @ matrix
    if isinstance(model, Views):
        return matrix[model.columns]
    return matrix
