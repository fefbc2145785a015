# decoded-flights.yaml with no decoder: the language model writes the poses as text.
sources:
  - {name: oil-tanks, path: ../../../shared/data/oil-tanks, modality: opt, samples: {plan-text: 20}}
  - {name: aerial-cars, path: ../../../shared/data/aerial-cars, modality: opt, samples: {plan-text: 20}}
build: {output: ../../runs/ablations/text-flights-dataset, splits: [train]}
train:
  output: ../../runs/ablations/text-flights
  model: {trajectory_decoder: false}
  stages:
    flights:
      {kind: language, embeddings: false, cache: true, steps: 80, batch: 4, lr: 4.0e-3, warmup: 0.08,
       trajectory_rate: 0.25}
eval:
  output: ../../runs/ablations/text-flights-scores
  rows: [{exam: plan, name: plan, sources: [oil-tanks, aerial-cars], max_images: 20, per_image: 1}]
