# Which methods find two words that matter together? docs/reference/interactions.md explains the test.
study: interactions

datasets:
  - {name: rotten_tomatoes, builtin: rotten_tomatoes}  # each sentence is cut in the middle, to form a pair
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2}

methods: [louvain-weight, louvain-mix, louvain-random, occlusion-mask, shapley-mask-8, product-grad-l2-logit, random]
examples: 100
