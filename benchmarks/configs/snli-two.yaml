# The two-class SNLI figures in docs/findings/interactions.md. It expects SNLI's splits without label 1 (neutral) in data/snli-two/.
study: interactions
datasets:
  - name: snli
    train: data/snli-two/train.parquet
    validation: data/snli-two/validation.parquet
    test: data/snli-two/test.parquet
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, epochs: 3, max_epochs: 12}
examples: 100
