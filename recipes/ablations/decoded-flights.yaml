# The control for text-flights.yaml: flights from the trajectory decoder, at a small budget.
sources: []
build: {output: ../../runs/dataset}
train:
  output: ../../runs/ablations/decoded-flights
  workers: 2
  stages:
    flights:
      {kind: language, modes: [grounded], tasks: [plan], steps: 450, batch: 32, lr: 2.0e-3,
       warmup: 0.08, embeddings: false, trajectory_rate: 0.5}
