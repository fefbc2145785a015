# The paper's settings on the paper's backbone, with no detector: answer with --paper.
# Put the sets that you have under data/, in their original layouts; the others are skipped.
# The paper does not give its batch size or the length of its warm-up.
sources:
  - {name: citynav, path: ../data/citynav, optional: true, modality: opt,
     samples: {plan-paper: 1}}
  - {name: fit-rs, path: ../data/fit-rs, optional: true, modality: opt,
     samples: {relate-paper: 1}}
  - {name: recon1m, path: ../data/recon1m, optional: true, modality: opt,
     samples: {relate-paper: 4, decompose-paper: 1}}
  - {name: dior, path: ../data/dior, optional: true, modality: opt,
     samples: {detect-paper: 1, decide: 0.1}}
  - {name: dota, path: ../data/dota, optional: true, modality: opt, samples: {detect-paper: 1}}
  - {name: vhr10, path: ../data/vhr10, optional: true, modality: opt, samples: {detect-paper: 1}}
  - {name: sardet, path: ../data/sardet-100k, optional: true, modality: sar,
     samples: &shared {detect-paper: 1, caption-paper: 5, classify-paper: 1, dialogue-paper: 1}}
  - {name: hit-uav, path: ../data/hit-uav, optional: true, modality: ir, scene: street,
     samples: *shared}
  - {name: ucm-captions, path: ../data/ucm-captions, optional: true, modality: opt,
     samples: {caption-paper: 5}}
  - {name: rsicd, path: ../data/rsicd, optional: true, modality: opt, samples: {caption-paper: 5}}
  - {name: aid, path: ../data/aid, optional: true, modality: opt, samples: {classify-paper: 1}}
  - {name: resisc45, path: ../data/resisc45, optional: true, modality: opt,
     samples: {classify-paper: 1}}
  - {name: rsvqa-lr, path: ../data/rsvqa-lr, optional: true, modality: opt,
     samples: {vqa-paper: 1}}

build:
  output: ../runs/paper-dataset
  # Not in the paper: these teach `ask` and `chat` to pick a task from plain words.
  routes: 100000
  workers: 8

train:
  output: ../runs/paper
  workers: 4
  model:
    backbone: deepseek-vl2
    base: deepseek-ai/deepseek-vl2-tiny
    tiles: 9
    lora_rank: 64
    lora_alpha: 16
    shared_embedding: false
    trajectory_decoder: true
  stages:
    generation:
      kind: language
      tasks: [caption, classify, detect]
      tiles: 1
      epochs: 10
      batch: 64
      lr: 1.0e-4
      warmup_lr: 1.0e-6
      min_lr: 1.0e-5
      weight_decay: 0.05
    instruction:
      kind: language
      tiles: 9
      epochs: 10
      batch: 64
      lr: 1.0e-6
      warmup_lr: 1.0e-8
      min_lr: 0
      weight_decay: 0.05

eval:
  output: ../runs/paper-scores
  rows:
    - {exam: plan, sources: [citynav], ways: &paper [paper]}
    - {exam: relate, sources: [fit-rs], ways: *paper}
    - {exam: decompose, sources: [recon1m], ways: *paper}
    - {exam: detect, sources: [sardet], ways: *paper}
    - {exam: detect, sources: [hit-uav], ways: *paper}
    - {exam: caption, sources: [ucm-captions], ways: *paper}
    - {exam: classify, sources: [aid], ways: *paper}
    - {exam: vqa, sources: [rsvqa-lr], only: [presence, comp], ways: *paper}
