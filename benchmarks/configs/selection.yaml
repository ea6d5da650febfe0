# The figures of the select-then-predict model in docs/findings/rationales.md. It expects ERASER's archives in data/eraser/.
study: rationales
rationales: {select_then_predict: true}
seeds: [0, 1, 2, 3, 4]
datasets:
  - {name: movies, eraser: data/eraser/movies.tar.gz}
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, max_length: 128, batch_size: 16, epochs: 2,
     learning_rate: 3.0e-4}
methods: [grad-l2-logit, ig-mask-20-logit, lime-erase-100, sieve, random]
examples: 20
