# The strategies of `repair`, on the models and the cue of guided-text.yaml. docs/findings/guided.md has its figures.
study: guided
seeds: [0, 1, 2, 3, 4]
guided:
  objectives: [none]
  remedies: [distillation, augmentation, reweighting]
datasets:
  - {name: rotten_tomatoes, builtin: rotten_tomatoes}
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, epoch_rows: 4000, epochs: 1, learning_rate: 0.001}
methods: [grad-l2-logit]
examples: 40
