# The real model's figures in docs/findings/interactions.md. It expects data/snli/ and data/esnli/.
study: interactions
interactions: {planted: false, perturbation: true, layer: -2}
datasets:
  - {name: snli, path: data/snli/test.parquet}
  - name: esnli
    test: data/esnli/train_sample.csv
    text: [Sentence1, Sentence2]
    label: gold_label
    rationale: Sentence1_marked_1, Sentence2_marked_1
models:
  - {name: nli-minilm, fine_tuned: cross-encoder/nli-MiniLM2-L6-H768, labels: {"0": entailment, "1": neutral, "2": contradiction}}
methods: [louvain-weight, louvain-random, occlusion-erase, sieve, product-grad-l2-logit, random]
examples: 200
