# The control for text-flights.yaml: flights from the trajectory decoder, at a laptop's budget.
sources:
  - {name: oil-tanks, path: ../../../shared/data/oil-tanks, modality: opt, samples: {plan: 20}}
  - {name: aerial-cars, path: ../../../shared/data/aerial-cars, modality: opt, samples: {plan: 20}}
build: {output: ../../runs/ablations/decoded-flights-dataset, splits: [train]}
train:
  output: ../../runs/ablations/decoded-flights
  stages:
    flights:
      {kind: language, embeddings: false, cache: true, steps: 80, batch: 4, lr: 4.0e-3, warmup: 0.08,
       trajectory_rate: 0.25}
eval:
  output: ../../runs/ablations/decoded-flights-scores
  rows: [{exam: plan, name: plan, sources: [oil-tanks, aerial-cars], max_images: 20, per_image: 1}]
