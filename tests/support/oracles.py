"""Stock models and hand-built ones, whose answers are known."""

import numpy as np
import torch
from torch import nn
from toys import classifier, rows_of, stock

from planted.models.subjects.classifier import Classifier


def reference(architecture, text, output):
    """The stock model on one unpadded text, tokenised by the stock tokenizer: forward, embeddings, table, special."""
    if architecture == "lstm":
        model = classifier("lstm")
        batch = model.collate(model.encoder.encode(rows_of([text])))
        ids, special, table = batch.ids, batch.special, model.embeddings

        def logits(embeds):
            return model.logits(embeds, batch.rows(np.zeros(len(embeds), dtype=int)))
    else:
        model, tokenizer = stock(architecture)
        inputs = tokenizer(*rows_of([text])[0].texts, return_tensors="pt", return_special_tokens_mask=True)
        ids, special = inputs.pop("input_ids"), inputs.pop("special_tokens_mask").bool()
        table = model.get_input_embeddings()

        def logits(embeds):
            rest = {name: value.expand(len(embeds), -1) for name, value in inputs.items()}
            return torch.cat(
                [model(inputs_embeds=one[None], **{k: v[:1] for k, v in rest.items()}).logits for one in embeds]
            )

    def forward(embeds):
        return logits(embeds).softmax(dim=1) if output == "prob" else logits(embeds)

    return forward, table(ids).detach().requires_grad_(), table, special


class Bag(Classifier):
    """Two classes: the first has logit 0, and the second the sum over tokens of (direction . embedding) ** power."""

    architecture = "bag"

    def __init__(self, power=1, scale=1.0):
        super().__init__()
        self.encoder, self.labels, self.power = classifier("bert").encoder, ["no", "yes"], power
        draws = torch.Generator().manual_seed(0)
        self.words = nn.Embedding.from_pretrained(torch.rand(self.encoder.backend.get_vocab_size(), 3, generator=draws))
        self.direction = scale * torch.tensor([0.5, -0.1, 0.2])

    @property
    def embeddings(self):
        return self.words

    def logits(self, embeds, batch):
        total = ((embeds @ self.direction) ** self.power * batch.mask).sum(dim=1)
        return torch.stack([torch.zeros_like(total), total], dim=1)

    save = extend_vocabulary = None

    def effects(self, ids):
        return (self.words.weight[ids] @ self.direction).double().numpy()
