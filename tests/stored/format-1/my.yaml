name: tiny
datasets:
- name: toy
  path: toy.csv
models:
- name: lstm
  architecture: lstm
  embeddings: random
  hidden_size: 2
  learning_rate: 0.02
  epochs: 2
  batch_size: 16
  max_epochs: 30
shortcuts:
- kind: single_token
  plantings: 1
methods:
- gxi-logit
examples: 10
precision: fp32
