# The experiment of Bastings et al. (2022), for a GPU cluster: planted run paper --profile profiles/slurm
# docs/findings/replication.md says where to get the three files under data/, and which settings are the paper's.
seeds: [0, 1, 2]

datasets:
  - {name: sst2, hub: stanfordnlp/sst2, text: sentence, label: label}
  - {name: imdb, hub: stanfordnlp/imdb}
  - {name: toxicity, train: data/toxicity/train.parquet, test: data/toxicity/test.parquet}

models:
  - name: bert-base
    pretrained: google-bert/bert-base-uncased
    max_length: 500
    learning_rate: 1.0e-5
    batch_size: 16
    epochs: 3
    max_epochs: 10
  - name: lstm
    architecture: lstm
    embeddings: data/glove.840B.300d.txt
    hidden_size: 256
    max_length: 500
    batch_size: 64
    max_epochs: 30

shortcuts:
  - {kind: single_token, share: 0.2}
  - {kind: token_in_context, share: 0.2}
  - {kind: ordered_pair, share: 0.2}

methods: [  # those with MASK are skipped for the LSTM
  grad-l1-logit, grad-l1-prob, grad-l2-logit, grad-l2-prob, grad-mean-logit, grad-mean-prob,
  gxi-logit, gxi-prob,
  ig-zero-100-logit, ig-zero-100-prob, ig-zero-1000-logit, ig-zero-1000-prob,
  ig-unk-100-logit, ig-unk-100-prob, ig-unk-1000-logit, ig-unk-1000-prob,
  ig-mask-100-logit, ig-mask-100-prob, ig-mask-1000-logit, ig-mask-1000-prob,
  ig-pad-100-logit, ig-pad-100-prob, ig-pad-1000-logit, ig-pad-1000-prob,
  lime-unk-100, lime-unk-1000, lime-unk-3000,
  lime-mask-100, lime-mask-1000, lime-mask-3000,
  lime-erase-100, lime-erase-1000, lime-erase-3000,
  random,
]

examples: 1000
shard_examples: 250
precision: fp32
