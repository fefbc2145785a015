# The recipe of the bundled weights. docs/model-card.md credits each source.
sources:
  - {name: ssdd, path: ../../shared/data/ssdd, modality: sar, resolution_m: [1, 15], scene: ship}
  - {name: s1-land, path: ../../shared/data/s1-land, modality: sar, resolution_m: 10, scene: land, absent: [ship]}
  - name: hit-uav
    path: ../../shared/data/hit-uav
    modality: ir
    resolution_m: [0.05, 0.2]
    scene: street
    rename: {Car: vehicle}
    ignore: [OtherVehicle]
    absent: [ship]
  - {name: isdd, path: ../../shared/data/isdd, modality: ir, resolution_m: [15, 30], scene: ships, absent: [person, vehicle, bicycle]}
  - {name: vhr10, path: ../../shared/data/vhr10, modality: opt, resolution_m: [0.08, 2], partial: [vehicle]}
  - name: hrplanes
    path: ../../shared/data/hrplanes
    modality: opt
    resolution_m: [0.5, 2]
    absent: &rare [ship, harbor, baseball diamond, tennis court, basketball court, ground track field]
  - {name: ships, path: ../../shared/data/ships, modality: opt, resolution_m: [0.3, 4], absent: [airplane, baseball diamond, basketball court, ground track field]}
  - {name: oil-tanks, path: ../../shared/data/oil-tanks, modality: opt, resolution_m: 1.2, absent: [airplane, baseball diamond, tennis court, basketball court, ground track field]}
  - name: aerial-cars
    path: ../../shared/data/aerial-cars
    modality: opt
    resolution_m: [0.05, 0.2]
    absent: &streets [airplane, ship, storage tank, harbor, baseball diamond, tennis court, basketball court, ground track field]
  - {name: cats-cars, path: ../../shared/data/cats-cars, modality: opt, resolution_m: 0.1, absent: *streets}
  - name: ucm
    path: ../../shared/data/ucm
    modality: opt
    resolution_m: 0.3
    rename: {tanks: storage tank, cars: vehicle, dock: harbor, court: tennis court, baseballdiamond: baseball diamond, denseresidential: dense residential, golfcourse: golf course, mediumresidential: medium residential, mobilehomepark: mobile home park, parkinglot: parking lot, sparseresidential: sparse residential, storagetanks: storage tanks, tenniscourt: tennis court}
    absent: [airplane, ship, storage tank, vehicle, harbor, baseball diamond, tennis court, ground track field]
  - {name: resisc12, path: ../../shared/data/resisc12, modality: opt, absent: [airplane, baseball diamond, ground track field]}
build:
  output: ../runs/dataset
  splits: [train]
  drop_leaks: true
