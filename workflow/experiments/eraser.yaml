# ERASER's table, at a size for two cores: about half an hour. docs/findings/rationales.md has its figures.
# It expects the archives from eraserbenchmark.com in data/eraser/, and a file of e-SNLI's own in data/esnli/.
study: rationales
rationales: {dds: false}

datasets:
  - {name: movies, eraser: data/eraser/movies.tar.gz}
  - {name: fever, eraser: data/eraser/fever.tar.gz, max_test: 200}
  - name: esnli
    test: data/esnli/train_sample.csv
    text: [Sentence1, Sentence2]
    label: gold_label
    rationale: Sentence1_marked_1, Sentence2_marked_1
  - {name: cose, eraser: data/eraser/cose.tar.gz}
  # With ERASER's whole archives, leave out 'train_split' and 'test_split'.
  - {name: multirc, eraser: data/eraser/multirc.tar.gz, train_split: val, max_test: 1000}
  - {name: boolq, eraser: data/eraser/boolq.tar.gz, train_split: val, test_split: test_comprehensive}

models:
  - name: distilbert-sst2
    fine_tuned: distilbert/distilbert-base-uncased-finetuned-sst-2-english
    labels: {NEG: NEGATIVE, POS: POSITIVE}
    max_length: 256
  - name: nli-minilm
    fine_tuned: cross-encoder/nli-MiniLM2-L6-H768
    labels: {SUPPORTS: entailment, REFUTES: contradiction}
    max_length: 512
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, epochs: 1}
  - name: bert-tiny-long
    pretrained: google/bert_uncased_L-2_H-128_A-2
    max_length: 192
    batch_size: 4
    epochs: 1
    learning_rate: 2.0e-4

methods: [auto, attention-last, grad-l2-logit, ig-mask-8-logit, lime-erase-100, random]

examples: 100
limits:
  # Which model reads which data
  - {examples: 0, models: distilbert-sst2, datasets: [fever, esnli, cose, multirc, boolq]}
  - {examples: 0, models: nli-minilm, datasets: [movies, cose, multirc, boolq]}
  - {examples: 0, models: bert-tiny, datasets: [movies, fever, esnli, multirc, boolq]}
  - {examples: 0, models: bert-tiny-long, datasets: [movies, fever, esnli, cose]}
  # Long documents
  - {examples: 20, datasets: [movies, boolq]}
  - {examples: 30, datasets: [fever, multirc]}
  - {examples: 0, datasets: [movies, fever, boolq], methods: "lime-*"}
