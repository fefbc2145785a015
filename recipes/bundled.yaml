# The recipe of the bundled weights. docs/model-card.md credits each source, and says where the
# optional ones come from. The steps take about half an hour on one H100 or H200.
sources:
  - name: ssdd
    path: ../../shared/data/ssdd
    modality: sar
    resolution_m: [1, 15]
    scene: ship
    samples: &sea
      {caption: 3, classify: 1, detect-paper: 24, caption-paper: 4, classify-paper: 2, vqa-paper: 1,
       relate-paper: 6, decompose-paper: 8, dialogue-paper: 1, plan: 8, plan-text: 0.8,
       plan-paper: 6, decide: 3}
  - name: s1-land
    path: ../../shared/data/s1-land
    modality: sar
    resolution_m: 10
    scene: land
    absent: [ship]
    samples: {caption: 8, classify: 6, caption-paper: 6, classify-paper: 8, detect-paper: 8}
  - name: sar-aircraft
    path: ../../shared/data/sar-aircraft
    modality: sar
    samples: {caption: 4, classify: 3, caption-paper: 3, classify-paper: 4}
  - name: hit-uav
    path: ../../shared/data/hit-uav
    modality: ir
    resolution_m: [0.05, 0.2]
    scene: street
    rename: {Car: vehicle}
    ignore: [OtherVehicle]
    absent: [ship]
    samples:
      {caption: 2, classify: 0.5, relate: 1, detect-paper: 5, caption-paper: 2, classify-paper: 0.5,
       vqa-paper: 0.5, relate-paper: 4, decompose-paper: 1.5, dialogue-paper: 0.3, plan: 5,
       plan-text: 0.4, plan-paper: 2, decide: 1}
  - name: isdd
    path: ../../shared/data/isdd
    modality: ir
    resolution_m: [15, 30]
    scene: ships
    absent: [person, vehicle, bicycle]
    samples: *sea
  - name: vhr10
    path: ../../shared/data/vhr10
    modality: opt
    resolution_m: [0.08, 2]
    partial: [vehicle]
    samples:
      {relate: 3, detect-paper: 48, caption-paper: 2, vqa-paper: 3, relate-paper: 32,
       decompose-paper: 28, plan: 24, plan-text: 2, plan-paper: 16, decide: 8}
  - name: hrplanes
    path: ../../shared/data/hrplanes
    modality: opt
    resolution_m: [0.5, 2]
    absent: [ship, harbor, baseball diamond, tennis court, basketball court, ground track field]
    samples: &boxes
      {detect-paper: 16, caption-paper: 1, vqa-paper: 1, relate-paper: 3, decompose-paper: 3,
       plan: 10, plan-text: 1, plan-paper: 7, decide: 3}
  - name: ships
    path: ../../shared/data/ships
    modality: opt
    resolution_m: [0.3, 4]
    absent: &inland [airplane, baseball diamond, basketball court, ground track field]
    samples: *boxes
  - name: oil-tanks
    path: ../../shared/data/oil-tanks
    modality: opt
    resolution_m: 1.2
    absent: *inland
    samples: *boxes
  - name: aerial-cars
    path: ../../shared/data/aerial-cars
    modality: opt
    resolution_m: [0.05, 0.2]
    absent: &not-in-streets
      [airplane, ship, storage tank, harbor, baseball diamond, tennis court, basketball court,
       ground track field]
    samples: *boxes
  - name: cats-cars
    path: ../../shared/data/cats-cars
    modality: opt
    resolution_m: 0.1
    absent: *not-in-streets
    samples: *boxes
  - name: ucm
    path: ../../shared/data/ucm
    modality: opt
    resolution_m: 0.3
    rename:
      {tanks: storage tank, cars: vehicle, dock: harbor, court: tennis court,
       baseballdiamond: baseball diamond, denseresidential: dense residential,
       golfcourse: golf course, mediumresidential: medium residential,
       mobilehomepark: mobile home park, parkinglot: parking lot,
       sparseresidential: sparse residential, storagetanks: storage tanks,
       tenniscourt: tennis court}
    absent:
      [airplane, ship, storage tank, vehicle, harbor, baseball diamond, tennis court,
       ground track field]
    samples:
      {caption: 12, classify: 4, vqa: 9, caption-paper: 4, classify-paper: 4, vqa-paper: 3,
       decide: 0.5}
  - name: resisc12
    path: ../../shared/data/resisc12
    modality: opt
    absent: [airplane, baseball diamond, ground track field]
    samples: {caption: 5, classify: 5, vqa: 2, caption-paper: 2, classify-paper: 3}
  # Wild country in grey, which the thermal sets lack.
  - {name: resisc12-grey, path: ../../shared/data/resisc12, modality: ir,
     absent: [person, vehicle, bicycle]}
  - name: rsvqa-lr
    path: ../../shared/data/rsvqa-lr
    modality: opt
    scene_by_answer: {rural: rural area, urban: urban area}
    samples: {vqa: 9, vqa-paper: 2, caption: 4, classify: 4, classify-paper: 4}
  - {name: rsvqa-hr, path: ../../shared/data/rsvqa-hr, modality: opt}

  - {name: isaid, path: ../data/isaid, optional: true, modality: opt, ignore: [harbor],
     samples: &more-boxes {detect-paper: 1.5, decompose-paper: 0.7, plan-paper: 1.5}}
  - {name: sen2ships, path: ../data/sen2ships, optional: true, modality: opt, resolution_m: 10,
     absent: [vehicle, tennis court, basketball court]}
  - {name: planet-ships, path: ../data/planet-ships, optional: true, modality: opt,
     resolution_m: 3, absent: [vehicle]}
  - {name: kaggle-ships, path: ../data/kaggle-ships, optional: true, modality: opt, absent: *inland}
  - {name: ships-more, path: ../data/ships-more, optional: true, modality: opt, absent: *inland,
     samples: *more-boxes}
  - {name: oil-tanks-more, path: ../data/oil-tanks-more, optional: true, modality: opt,
     absent: *inland}
  - {name: psu-cars, path: ../data/psu-cars, optional: true, modality: opt,
     resolution_m: [0.03, 0.15], absent: [airplane, ship]}
  - {name: hrsid, path: ../data/hrsid36, optional: true, modality: sar, resolution_m: [0.5, 3],
     scene: ship}
  - {name: s1-land-whole, path: ../data/s1-land-whole, optional: true, modality: sar,
     scene: land, absent: [ship]}
  - name: aid
    path: ../data/aid
    optional: true
    modality: opt
    samples: &scenes {caption: 1, classify: 4, classify-paper: 1.5, vqa: 0.5}
  - {name: rsscn7, path: ../data/rsscn7, optional: true, modality: opt, absent: [airplane, ship],
     samples: *scenes}
  - {name: resisc12-more, path: ../data/resisc12-more, optional: true, modality: opt,
     absent: [airplane], samples: *scenes}
  # Six classes that nothing is trained on.
  - {name: aid-unseen, path: ../data/aid-unseen, optional: true, modality: opt}

build:
  output: ../runs/dataset
  splits: [train]
  routes: 300000
  drop_leaks: true
  workers: 2

train:
  output: ../runs/bundled
  workers: 10
  stages:
    replay: {kind: replay, images: 3000, prompts_per_image: 4, batch: 4096, share: 0.035}
    generation:
      kind: language
      modes: [paper]
      tasks: [caption, classify, detect]
      steps: 120
      batch: 64
      lr: 3.0e-3
      min_lr: 3.0e-4
      warmup: 0.08
      embeddings_rate: 0.02
      balance: 0.5
      max_tokens: 640
    heads:
      kind: heads
      views:
        {ucm: 8, resisc12: 3, aid: 3, rsscn7: 3, resisc12-more: 3, rsvqa-lr: 8, ssdd: 2,
         hrsid: 6, s1-land: 12, s1-land-whole: 12, sar-aircraft: 5, hit-uav: 0.5, isdd: 1}
    instruction: &instruction
      kind: language
      embeddings: false
      cache: true
      compile: true
      steps: 4436
      batch: 256
      lr: 4.0e-3
      weight_decay: 0.01
      trajectory_rate: 0.25
      balance: 0.6
      max_tokens: 720
    more-instruction: {<<: *instruction, steps: 420, lr: 3.0e-3, trajectory_rate: 0.1}
    detector:
      kind: detector
      steps: 18500
      batch: 144
      lr: 2.0e-3
      min_lr: 1.0e-5
      max_gradient: 10
      plain: 0.45
      weights:
        {ssdd: 14, hrsid: 0.7, s1-land: 1, s1-land-whole: 2.3, hit-uav: 22, isdd: 8,
         resisc12-grey: 1, vhr10: 15, isaid: 9, hrplanes: 3, ships: 7.5, ships-more: 3,
         kaggle-ships: 2, planet-ships: 0.8, sen2ships: 0.7, oil-tanks: 1.5, oil-tanks-more: 1.5,
         aerial-cars: 1.5, cats-cars: 0.7, psu-cars: 0.7, ucm: 3, resisc12: 0.8, rsscn7: 0.3}
    calibrate:
      kind: calibrate
      max_images: 100
      least_score: 0.3
      false_alarms: {s1-land: 0.05, ships: 0.05, ships-more: 0.05}
      length_m:
        {airplane: [5, 90], baseball diamond: [18, 160], basketball court: [14, 50],
         bicycle: [0.8, 2.5], bridge: [12, 3000], ground track field: [70, 300],
         harbor: [15, 1500], person: [0.3, 2.5], ship: [4, 400], storage tank: [4, 120],
         tennis court: [18, 50], vehicle: [2.5, 20]}
      coarsest_m:
        {airplane: 5, basketball court: 2.5, bicycle: 0.4, person: 0.4, storage tank: 5,
         tennis court: 2.5, vehicle: 0.65}

eval:
  output: ../runs/scores
  rows:
    - {exam: detect, sources: [ssdd]}
    - {exam: detect, sources: [hit-uav]}
    - {exam: detect, sources: [isdd]}
    - {exam: detect, sources: [vhr10]}
    - {exam: detect, sources: [hrplanes]}
    - {exam: detect, sources: [ships]}
    - {exam: detect, sources: [oil-tanks]}
    - {exam: detect, sources: [aerial-cars]}
    - {exam: empty, sources: [s1-land], only: [ship]}
    - {exam: empty, sources: [ships], only: [ship]}
    - {exam: empty, sources: [ucm], only: [ship, airplane, storage tank]}
    - {exam: blank}
    - {exam: robust, sources: [ssdd], max_images: 80}
    - {exam: robust, sources: [hit-uav], max_images: 60, changes: &ir [half, double, black-hot, turned]}
    - {exam: robust, sources: [isdd], changes: *ir}
    - {exam: robust, sources: [vhr10], max_images: 50, changes: [half, double, grey, turned]}
    - {exam: route}
    - {exam: caption, sources: [ucm]}
    - {exam: classify, sources: [ucm]}
    - {exam: vqa, sources: [rsvqa-lr], only: &closed [presence, comp]}
    - {exam: vqa, sources: [rsvqa-hr], only: *closed}
    - {exam: open, sources: [ucm], max_images: 40, ways: &base [grounded, untuned]}
    - {exam: open, name: weather, sources: [ucm], only: [weather], max_images: 120, ways: *base}
    - {exam: plan, name: plan, sources: &flown [vhr10, hrplanes, ships, ssdd, hit-uav], max_images: 50, per_image: 1}
    - {exam: relate, name: relate, sources: &mixed [vhr10, hit-uav], max_images: 60}
    - {exam: decompose, name: decompose, sources: [vhr10, hit-uav, ssdd], max_images: 50}
    - {exam: decide, name: decide, sources: *flown, max_images: 20, per_image: 1}
    - {exam: classify, name: classify/sar, sources: &sar [ssdd, sar-aircraft, s1-land], chip_px: 96, max_images: 120}
    - {exam: classify, name: classify/ir, sources: &thermal [hit-uav, isdd], max_images: 40}
    - {exam: caption-facts, sources: [ssdd], max_images: 40}
    - {exam: caption-facts, sources: [isdd], max_images: 40}
    - {exam: caption-facts, sources: [hit-uav], max_images: 40}
    - {exam: classify, name: classify/unseen, sources: [aid-unseen], max_images: 40}
    # The paper's way and its controls, on fewer images.
    - {exam: caption, name: paper/caption, sources: [ucm], max_images: 40, ways: &controls [paper, wrong-image, untuned]}
    - {exam: classify, name: paper/classify, sources: [ucm], max_images: 40, ways: *controls}
    - {exam: classify, name: paper/sar, sources: *sar, chip_px: 96, max_images: 40, ways: *controls}
    - {exam: classify, name: paper/ir, sources: *thermal, max_images: 20, ways: *controls}
    - {exam: caption-facts, name: paper/facts, sources: [ssdd], max_images: 30, ways: *controls}
    - {exam: detect, name: paper/detect, sources: [ssdd, vhr10], max_images: 40, ways: *controls}
    - {exam: vqa, name: paper/vqa, sources: [rsvqa-lr], only: *closed, per_image: 15, ways: *controls}
    - {exam: relate, name: paper/relate, sources: *mixed, max_images: 20, ways: *controls}
    - {exam: decompose, name: paper/decompose, sources: [vhr10, ssdd], max_images: 30, ways: *controls}
    - {exam: plan, name: paper/plan, sources: *flown, max_images: 20, per_image: 1, ways: *controls}
    - {exam: decide, name: paper/decide, sources: *flown, max_images: 20, per_image: 1, ways: *controls}
    # Where those few cannot tell the right image from the wrong one. The untuned base is too slow.
    - {exam: vqa, name: wide/vqa, sources: [rsvqa-lr], only: *closed, ways: &swap [paper, wrong-image]}
    - {exam: decompose, name: wide/decompose, sources: [vhr10, ssdd], max_images: 120, ways: *swap}
    - {exam: plan, name: wide/plan, sources: *flown, max_images: 100, per_image: 1, ways: *swap}
