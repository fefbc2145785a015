# The control for one-stage.yaml and one-embedding.yaml: the paper's design, at a small budget.
# Build ../bundled.yaml first. docs/training.md says how to score these.
sources: []
build: {output: ../../runs/dataset}
train:
  output: ../../runs/ablations/both-stages
  workers: 2
  stages:
    generation: &small
      {kind: language, modes: [paper], tasks: [caption, classify, detect], steps: 100, batch: 24,
       lr: 2.0e-3, warmup: 0.08, embeddings_rate: 0.04, balance: 0.5, max_tokens: 400}
    instruction: {<<: *small, tasks: [caption, classify, detect, vqa, relate], steps: 200}
