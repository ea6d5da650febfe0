# The real model's figures in docs/findings/interactions.md. It expects SNLI's splits in data/snli/.
study: interactions
interactions: {planted: false, perturbation: true, layer: -2}
datasets:
  - {name: snli, path: data/snli/test.parquet}
models:
  - {name: nli-minilm, fine_tuned: cross-encoder/nli-MiniLM2-L6-H768, labels: {"0": entailment, "1": neutral, "2": contradiction}}
methods: [louvain-weight, louvain-random, occlusion-erase, sieve, product-grad-l2-logit, random]
examples: 30
