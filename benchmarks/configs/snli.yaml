# The SNLI figures in docs/interactions.md. It expects SNLI's splits in data/snli/.
study: interactions
interactions: {perturbation: true}
datasets:
  - {name: snli, train: data/snli/train.parquet, validation: data/snli/validation.parquet, test: data/snli/test.parquet}
models:
  - {name: minilm, pretrained: sentence-transformers/all-MiniLM-L6-v2, epochs: 3}
examples: 200
