datasets:
- {name: toy, path: inputs/toy.csv, max_train: 160}
models:
- {name: lstm, architecture: lstm, embeddings: random, hidden_size: 2, learning_rate: 0.02,
  epochs: 2, batch_size: 16, max_epochs: 30}
examples: 6
precision: fp32
shortcuts:
- {kind: single_token, plantings: 1}
methods: [gxi-logit, 'mine:by_id', occlusion-erase-prob, random]
study: rationales
rationales: {truth: planted}
