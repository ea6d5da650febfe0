"""SpanEx's extraction (Ray Choudhury et al. 2023): span pairs from the communities of one head's attention graph."""

from collections.abc import Sequence
from itertools import product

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

_MIX_STEPS, _MIX_RATE = 300, 0.02


def louvain(task: Task, method: Method, layer: int, mixed_head: int | None) -> Pairs:
    """`layer` counts from 1, or back from -1. `mixed_head` is the choice of `scalar_mix`."""
    model, rng = task.model, task.rng(0, "louvain")
    layers, state = _run(model, task.batch(np.zeros(1, dtype=int)))
    if abs(layer) > len(layers):
        raise PlantedError(f"'layer' is {layer}, but the model has {len(layers)} layers. Lower it.")
    heads = layers[layer - (layer > 0)][0].cpu().double().numpy()
    if method.options["head"] == "weight":
        weights = _head_matrix(model)[task.targets[0]]
        head = int(torch.where(state[0] > 0, weights, -weights).view(len(heads), -1).sum(dim=1).argmax())
    else:
        head = int(rng.integers(len(heads))) if mixed_head is None else mixed_head
    task.work += 1
    return span_pairs(heads[head], task.examples[0], int(rng.integers(2**31)))


def span_pairs(attention: np.ndarray, example: Example, seed: int) -> Pairs:
    words = example.words
    sides = [np.flatnonzero(~example.special & (example.segments == side)).tolist() for side in (0, 1)]
    graph = nx.DiGraph()
    graph.add_nodes_from(sides[0] + sides[1])
    edges = [*product(*sides), *product(*sides[::-1])]
    graph.add_weighted_edges_from((start, end, attention[start, end]) for start, end in edges if attention[start, end])
    communities = nx.community.louvain_communities(graph, threshold=1e-7, seed=seed)

    first, mutual = word_counts(example)[0], (attention + attention.T) / 2
    pieces = np.bincount(words[~example.special])
    spans, scores = [], []
    for community in communities:
        whole = np.bincount(words[list(community)], minlength=len(pieces)) == pieces
        in_first = np.arange(len(pieces)) < first
        for pair in product(runs_of(whole & in_first), runs_of(whole & ~in_first)):
            spans.append([*pair[0], *pair[1]])
            scores.append(mutual[np.ix_(*((words >= start) & (words < end) for start, end in pair))].mean())
    return Pairs(np.array(spans, dtype=int).reshape(-1, 4), np.array(scores))


def scalar_mix(model: Classifier, examples: Sequence[Example], labels: np.ndarray, seed: int) -> int:
    """The head whose slice of the pooled state a linear classifier leans on most, with the model frozen."""
    found: dict[int, Tensor] = {}

    def run(indices: np.ndarray) -> None:
        layers, states = _run(model, model.collate([examples[index] for index in indices]))
        linears = _head_layers(model)
        pooled = linears[0](states) if len(linears) > 1 else states
        found.update(zip(indices.tolist(), pooled.view(len(indices), layers[-1].shape[1], -1).cpu(), strict=True))

    run_packed(model, [len(example) for example in examples], run)
    slices = torch.stack([found[index] for index in range(len(examples))])
    return best_slice(slices, torch.from_numpy(labels), len(model.labels), seed)


@torch.enable_grad()
def best_slice(slices: Tensor, labels: Tensor, classes: int, seed: int) -> int:
    """Fits linear(gamma x the softmax-weighted sum of (example, head, dim) slices), and gives the heaviest head."""
    torch.manual_seed(seed)
    linear = nn.Linear(slices.shape[2], classes)
    weights, gamma = torch.zeros(slices.shape[1], requires_grad=True), torch.ones((), requires_grad=True)
    optimiser = torch.optim.AdamW([weights, gamma, *linear.parameters()], _MIX_RATE)
    for _ in range(_MIX_STEPS):
        optimiser.zero_grad()
        nn.functional.cross_entropy(linear(gamma * weights.softmax(dim=0) @ slices), labels).backward()
        optimiser.step()
    return int(weights.argmax())


@torch.no_grad()
def _run(model: Classifier, batch: Batch) -> tuple[Sequence[Tensor], Tensor]:
    """Each layer's attention, and the state that the classifier's head reads."""
    states: list[Tensor] = []
    with _head_layers(model)[0].register_forward_pre_hook(lambda module, inputs: states.append(inputs[0])):
        _, layers = model.attentions(model.embeddings(batch.ids), batch)
    return layers, states[0]


def _head_layers(model: Classifier) -> list[nn.Linear]:
    """The linear layers outside the stack: the pooler, if there is one, and the classifier."""
    stack = layer_stack(model)
    if stack is None:
        raise Unsupported("the model has no self-attention")
    inside = set(stack.modules())
    linears = [module for module in model.modules() if isinstance(module, nn.Linear) and module not in inside]
    if not linears or [each.in_features for each in linears] != [model.width] * len(linears):
        raise Unsupported("the model's head is not a chain of linear layers")
    return linears


def _head_matrix(model: Classifier) -> Tensor:
    """(class, dim): the head without its nonlinearity."""
    matrix = torch.eye(model.width, device=model.device)
    for linear in _head_layers(model):
        matrix = linear.weight @ matrix
    return matrix[model.columns] if isinstance(model, Views) else matrix
