# Which methods find two spans that matter together? docs/reference/interactions.md explains the test.
study: interactions
interactions: {layer: -2}
seeds: [0, 1, 2, 3, 4]
datasets:
  - {name: rotten_tomatoes, builtin: rotten_tomatoes}  # each sentence is cut in the middle, to form a pair
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, epoch_rows: 4000, epochs: 2, max_epochs: 8}
methods: [louvain-weight, louvain-mix, louvain-random, occlusion-erase, shapley-erase-4, sieve, product-grad-l2-logit, random]
examples: 45
