# The planted figures in docs/findings/interactions.md. It expects SNLI's splits in data/snli/.
study: interactions
interactions: {layer: -2}
seeds: [0, 1, 2, 3, 4]
datasets:
  - {name: snli, train: data/snli/train.parquet, validation: data/snli/validation.parquet, test: data/snli/test.parquet}
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, epoch_rows: 4000, epochs: 2, max_epochs: 8}
methods: [louvain-weight, louvain-mix, louvain-random, occlusion-erase, shapley-erase-4, sieve, product-grad-l2-logit, random]
examples: 45
