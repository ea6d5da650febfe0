# The bundled `prompts`, on a local copy of SQuAD's passages.
study: prompts
models:
  - {name: smollm2-135m, pretrained: HuggingFaceTB/SmolLM2-135M-Instruct}
examples: 8
prompts: {passages: data/squad/sample.parquet}
