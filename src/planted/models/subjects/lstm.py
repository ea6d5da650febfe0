"""A BiLSTM with attention pooling."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Tokenizer
from torch import Tensor, nn

from planted.models.devices import switched_off
from planted.models.encoding import Encoder
from planted.models.subjects.classifier import Batch, Classifier

SETTINGS = "lstm.json"


class BiLSTM(Classifier):
    architecture = "lstm"

    def __init__(self, encoder: Encoder, vectors: Tensor, labels: Sequence[str], hidden_size: int) -> None:
        super().__init__()
        self.encoder, self.labels = encoder, list(labels)
        self.words = nn.Embedding.from_pretrained(vectors, freeze=False)
        # Two one-way LSTMs on padded batches, since packed sequences leave oneDNN and run several times slower.
        self.ahead = nn.LSTM(vectors.shape[1], hidden_size, batch_first=True)
        self.back = nn.LSTM(vectors.shape[1], hidden_size, batch_first=True)
        self.attend = nn.Sequential(nn.Linear(2 * hidden_size, hidden_size), nn.Tanh(), nn.Linear(hidden_size, 1))
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(2 * hidden_size, len(labels)))

    @property
    def embeddings(self) -> nn.Embedding:
        return self.words

    def logits(self, embeds: Tensor, batch: Batch) -> Tensor:
        steps = torch.arange(batch.mask.shape[1], device=embeds.device)
        # Reverses each text and leaves its padding at the end, where neither direction has yet read it.
        order = torch.where(batch.mask, batch.mask.sum(dim=1, keepdim=True) - 1 - steps, steps)
        flat = (order + len(steps) * torch.arange(len(order), device=embeds.device)[:, None]).flatten()

        def reverse(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, flat).view_as(states)

        # In eval mode cuDNN has no backward pass, and its TF32 forward pass would depend on the batch.
        with switched_off(torch.backends.cudnn, when=not self.training):
            states = torch.cat([self.ahead(embeds)[0], reverse(self.back(reverse(embeds))[0])], dim=-1)
        weights = self.attend(states).masked_fill(~batch.mask[..., None], -torch.inf).softmax(dim=1)
        return self.head((weights * states).sum(dim=1))

    def save(self, folder: Path) -> None:
        save_file(
            {name: value.cpu().clone() for name, value in self.state_dict().items()}, folder / "model.safetensors"
        )
        self.encoder.backend.save(str(folder / "tokenizer.json"))
        settings = {
            "labels": self.labels,
            "hidden_size": self.ahead.hidden_size,
            "max_length": self.encoder.max_length,
            "named": self.encoder.named,
        }
        (folder / SETTINGS).write_text(json.dumps(settings, indent=1))

    def _extend_vocabulary(self, tokens: list[AddedToken]) -> None:
        self.encoder.backend.add_tokens(tokens)
        vectors = self.words.weight.detach()
        room = vectors.new_zeros(max(self.encoder.backend.get_vocab_size() - len(vectors), 0), vectors.shape[1])
        self.words = nn.Embedding.from_pretrained(torch.cat([vectors, room]), freeze=False)


def load_lstm(folder: Path) -> BiLSTM:
    settings = json.loads((folder / SETTINGS).read_text())
    weights = load_file(folder / "model.safetensors")
    encoder = Encoder(Tokenizer.from_file(str(folder / "tokenizer.json")), settings["max_length"], settings["named"])
    with torch.random.fork_rng(devices=[]):
        model = BiLSTM(encoder, weights["words.weight"], settings["labels"], settings["hidden_size"])
    model.load_state_dict(weights)
    return model.eval()
