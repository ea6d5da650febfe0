datasets:
- {name: toy, path: inputs/toy.csv, max_train: 160}
models:
- {name: lstm, architecture: lstm, embeddings: random, hidden_size: 2, learning_rate: 0.02,
  epochs: 2, batch_size: 16}
examples: 6
precision: fp32
study: guided
seeds: [0, 1]
guided:
  objectives: [energy]
  lambdas: [1]
  own_lambdas:
    energy: [1, 10]
methods: [gxi-logit]
