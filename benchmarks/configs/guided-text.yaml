# The bundled `guided` with all ten objectives. docs/findings/guided.md has its figures.
study: guided
seeds: [0, 1, 2, 3, 4]
guided:
  objectives: [none, sufficiency, uncertainty, invariance, rrr, attribution_invariance, alignment, energy, l1, ppce, visfis]
  lambdas: [1, 10, 100]
  own_lambdas:
    sufficiency: [1, 10, 100, 1000, 10000]
    uncertainty: [1, 10, 100, 1000, 10000]
    invariance: [1, 10, 100, 1000]
    alignment: [0.1, 1, 10, 100]
    l1: [0.1, 1, 10, 100]
    energy: [0.1, 1, 10]
    ppce: [0.1, 1, 10]
datasets:
  - {name: rotten_tomatoes, builtin: rotten_tomatoes}
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, epoch_rows: 4000, epochs: 1, learning_rate: 0.001}
methods: [grad-l2-logit, gxi-logit, ig-mask-8-logit, occlusion-erase-prob]
examples: 40
