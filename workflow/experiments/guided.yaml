# Does explanation-guided training remove a shortcut from a text model? docs/reference/guided.md explains the study.
study: guided
seeds: [0, 1, 2, 3, 4]  # lambda is chosen on the first
guided:
  objectives: [none, sufficiency, rrr, energy]
  lambdas: [1, 10, 100]
  own_lambdas: {sufficiency: [1, 10, 100, 1000, 10000], energy: [0.1, 1, 10]}
  correlation: 0.95  # how often the planted token agrees with the label

datasets:
  - {name: rotten_tomatoes, builtin: rotten_tomatoes}
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, epoch_rows: 4000, epochs: 1, learning_rate: 0.001}

methods: [grad-l2-logit, gxi-logit, ig-mask-8-logit, occlusion-erase-prob]  # the attribution objectives train the first
examples: 40
