# both-stages.yaml with all its steps spent on the second stage.
sources: []
build: {output: ../../runs/dataset}
train:
  output: ../../runs/ablations/one-stage
  workers: 2
  stages:
    instruction:
      {kind: language, modes: [paper], tasks: [caption, classify, detect, vqa, relate], steps: 450,
       batch: 32, lr: 2.0e-3, warmup: 0.08, embeddings_rate: 0.02, balance: 1, max_tokens: 400}
