# both-stages.yaml with all its steps spent on the second stage.
sources: []
build: {output: ../../runs/dataset}
train:
  output: ../../runs/ablations/one-stage
  workers: 2
  stages:
    instruction:
      {kind: language, modes: [paper], tasks: [caption, classify, detect, vqa, relate], steps: 300,
       batch: 24, lr: 2.0e-3, warmup: 0.08, embeddings_rate: 0.04, balance: 0.5, max_tokens: 400}
