# The SNLI figures in docs/findings/interactions.md. It expects SNLI's splits in data/snli/.
study: interactions
interactions: {perturbation: true}
datasets:
  - {name: snli, train: data/snli/train.parquet, validation: data/snli/validation.parquet, test: data/snli/test.parquet}
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, epochs: 3, max_epochs: 12}
examples: 100
