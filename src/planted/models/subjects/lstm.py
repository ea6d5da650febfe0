"""A BiLSTM classifier with attention pooling."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Tokenizer
from torch import Tensor, nn

from planted.models.batch import Batch
from planted.models.devices import switched_off
from planted.models.encoding import Encoder
from planted.models.subjects.classifier import Classifier

SETTINGS = "lstm.json"
_WEIGHTS = "model.safetensors"
_TOKENIZER = "tokenizer.json"
_DROPOUT = 0.3


class BiLSTM(Classifier):
    """It reads a text in both directions, pools the states by attention, and classifies the result."""

    architecture = "lstm"

    def __init__(self, encoder: Encoder, vectors: Tensor, labels: Sequence[str], hidden_size: int) -> None:
        """Makes an untrained model whose word embeddings start as `vectors`."""
        super().__init__()
        self.encoder = encoder
        self.labels = list(labels)
        # Saved weights are stored under these attributes' names.
        self.words = nn.Embedding.from_pretrained(vectors, freeze=False)
        # Two one-way LSTMs on padded batches, since packed sequences leave oneDNN and run several times slower.
        self.ahead = nn.LSTM(vectors.shape[1], hidden_size, batch_first=True)
        self.back = nn.LSTM(vectors.shape[1], hidden_size, batch_first=True)
        self.attend = nn.Sequential(nn.Linear(2 * hidden_size, hidden_size), nn.Tanh(), nn.Linear(hidden_size, 1))
        self.head = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(2 * hidden_size, len(labels)))

    @property
    def embeddings(self) -> nn.Embedding:
        return self.words

    def logits(self, embeds: Tensor, batch: Batch) -> Tensor:
        """Returns the (example, class) logits for a batch's (example, token, dim) word embeddings."""
        reversing_indices = _reversing_indices(batch.mask)

        def reverse(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, reversing_indices).view_as(states)

        # In eval mode cuDNN has no backward pass, and its TF32 forward pass would depend on the batch.
        with switched_off(torch.backends.cudnn, when=not self.training):
            forward_states, _ = self.ahead(embeds)
            backward_states, _ = self.back(reverse(embeds))
        states = torch.cat([forward_states, reverse(backward_states)], dim=-1)
        attention_scores = self.attend(states).masked_fill(~batch.mask[..., None], -torch.inf)
        attention_weights = attention_scores.softmax(dim=1)
        pooled = (attention_weights * states).sum(dim=1)
        return self.head(pooled)

    def save(self, folder: Path) -> None:
        """Writes the weights, the tokenizer and the settings that `load_lstm` reads."""
        weights = {name: value.cpu().clone() for name, value in self.state_dict().items()}
        save_file(weights, folder / _WEIGHTS)
        self.encoder.backend.save(str(folder / _TOKENIZER))
        settings = {
            "labels": self.labels,
            "hidden_size": self.ahead.hidden_size,
            "max_length": self.encoder.max_length,
            "named": self.encoder.named,
        }
        (folder / SETTINGS).write_text(json.dumps(settings, indent=1))

    def extend_vocabulary(self, tokens: list[AddedToken]) -> None:
        """Adds the tokens to the tokenizer, and rows of zeros for them to the embeddings."""
        self.encoder.backend.add_tokens(tokens)
        vectors = self.words.weight.detach()
        missing_count = max(self.encoder.backend.get_vocab_size() - len(vectors), 0)
        new_vectors = vectors.new_zeros(missing_count, vectors.shape[1])
        self.words = nn.Embedding.from_pretrained(torch.cat([vectors, new_vectors]), freeze=False)


def _reversing_indices(mask: Tensor) -> Tensor:
    """Returns the indices into a flattened (example, token) batch that reverse each text.

    The padding stays at the end, so that neither direction reads it before a real token.
    """
    examples, width = mask.shape
    positions = torch.arange(width, device=mask.device)
    last_positions = mask.sum(dim=1, keepdim=True) - 1
    reversed_positions = torch.where(mask, last_positions - positions, positions)
    row_starts = width * torch.arange(examples, device=mask.device)[:, None]
    return (row_starts + reversed_positions).flatten()


def load_lstm(folder: Path) -> BiLSTM:
    """Loads a BiLSTM that `save` wrote, in eval mode. The caller's random state stays as it was."""
    settings = json.loads((folder / SETTINGS).read_text())
    weights = load_file(folder / _WEIGHTS)
    tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
    encoder = Encoder(tokenizer, settings["max_length"], settings["named"])
    with torch.random.fork_rng(devices=[]):
        model = BiLSTM(encoder, weights["words.weight"], settings["labels"], settings["hidden_size"])
    model.load_state_dict(weights)
    return model.eval()
