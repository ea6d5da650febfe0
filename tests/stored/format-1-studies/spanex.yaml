datasets:
- {name: spans, spanex: inputs/spanex.jsonl}
models:
- {name: bert, fine_tuned: inputs/bert}
examples: 6
precision: fp32
study: interactions
interactions: {planted: false}
methods: [louvain-mix, product-gxi-logit]
