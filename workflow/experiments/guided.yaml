# Does explanation-guided training remove a shortcut from a text model? docs/reference/guided.md explains the study.
study: guided
guided:
  objectives: [none, sufficiency, rrr, energy]
  lambdas: [1, 10]
  correlation: 0.95  # how often the planted token agrees with the label

datasets:
  - {name: rotten_tomatoes, builtin: rotten_tomatoes}
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2}

methods: [grad-l2-logit, gxi-logit, ig-mask-20-logit, occlusion-erase-prob]  # RRR and energy train the first
