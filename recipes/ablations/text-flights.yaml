# decoded-flights.yaml with no decoder: the language model writes the poses as text.
sources: []
build: {output: ../../runs/dataset}
train:
  output: ../../runs/ablations/text-flights
  model: {trajectory_decoder: false}
  workers: 2
  stages:
    flights:
      {kind: language, modes: [grounded], tasks: [plan], steps: 450, batch: 32, lr: 2.0e-3,
       warmup: 0.08, embeddings: false}
