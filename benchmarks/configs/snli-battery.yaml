# The default experiment on sentence pairs, where the battery has two more kinds.
datasets: [{name: snli, train: data/snli/train.parquet, validation: data/snli/validation.parquet, test: data/snli/test.parquet, max_train: 10000}]
models: [{name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2}]
battery: true
