datasets:
- {name: esnli, eraser: inputs/eraser}
models:
- {name: lstm, architecture: lstm, embeddings: random, hidden_size: 2, learning_rate: 0.02,
  epochs: 2, batch_size: 16}
examples: 6
precision: fp32
study: rationales
methods: [gxi-logit, random]
