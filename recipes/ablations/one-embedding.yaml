# both-stages.yaml with one patch embedding for all modalities.
sources: []
build: {output: ../../runs/dataset}
train:
  output: ../../runs/ablations/one-embedding
  model: {shared_embedding: true}
  workers: 2
  stages:
    generation: &small
      {kind: language, modes: [paper], tasks: [caption, classify, detect], steps: 100, batch: 24,
       lr: 2.0e-3, warmup: 0.08, embeddings_rate: 0.04, balance: 0.5, max_tokens: 400}
    instruction: {<<: *small, tasks: [caption, classify, detect, vqa, relate], steps: 200}
