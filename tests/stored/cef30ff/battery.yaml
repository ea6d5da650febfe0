datasets: [{name: toy, path: inputs/toy.csv}]
models:
  - {name: lstm, architecture: lstm, embeddings: random, hidden_size: 24, learning_rate: 0.01, epochs: 2, max_epochs: 6, batch_size: 16}
battery: {kinds: [token_in_context, ordered_pair, any_of], lessons: 1920, trials: 60}
methods: [grad-l2-logit, lime-erase-200, random]
examples: 64
seeds: [0, 1, 2, 3, 4]
