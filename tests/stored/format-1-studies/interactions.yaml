datasets:
- {name: few, path: inputs/toy.csv, max_train: 10}
models:
- {name: lstm, architecture: lstm, embeddings: random, hidden_size: 2, learning_rate: 0.02,
  epochs: 2, batch_size: 16, max_epochs: 2}
examples: 6
precision: fp32
study: interactions
interactions: {holds: 0}
verify: {accuracy: 0}
methods: [occlusion-erase, 'mine:by_place']
