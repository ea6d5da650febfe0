# The figures in docs/findings/rationales.md. It expects ERASER's archives in data/eraser/.
study: rationales
datasets:
  - {name: movies, eraser: data/eraser/movies.tar.gz}
  - {name: cose, eraser: data/eraser/cose.tar.gz}
  - {name: fever, eraser: data/eraser/fever.tar.gz, train_split: val}  # our copy has no train split
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, max_length: 256, batch_size: 16, epochs: 3,
     learning_rate: 2.0e-4}
methods: [grad-l2-logit, gxi-logit, ig-mask-20-logit, attention-last, random]
examples: 100
