# The SST-2 row of "The paper's protocol" in docs/findings/shortcuts.md. Run it with --until verify.
datasets:
  - {name: sst2, train: data/sst2/train.parquet, validation: data/sst2/validation.parquet, test: data/sst2/test.parquet}
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2}
  - {name: lstm, architecture: lstm}
