"""Scan a scene with SAHI, and print the seconds that it took. Usage: MODEL SCENE THREADS"""

import json
import sys
import time
from pathlib import Path
from timeit import timeit

import numpy as np
import torch
from PIL import Image
from sahi import AutoDetectionModel
from sahi.predict import get_prediction, get_sliced_prediction

model_path, scene, threads = sys.argv[1:]
Image.MAX_IMAGE_PIXELS = None
model = AutoDetectionModel.from_pretrained(
    "ultralytics", model_path=model_path, device="cpu", confidence_threshold=0.25, task="detect"
)


def slices_s(count: int) -> float:
    torch.set_num_threads(count)
    return timeit(lambda: get_prediction(np.zeros((640, 640, 3), np.uint8), model), number=4)


slices_s(1)
# Ultralytics leaves one core idle, which is not always faster.
torch.set_num_threads(min({1, torch.get_num_threads(), int(threads)}, key=slices_s))

start_s = time.perf_counter()
result = get_sliced_prediction(scene, model, 640, 640, perform_standard_pred=False, verbose=0)
features = [
    {"type": "Feature", "geometry": None, "properties": row} for row in result.to_coco_predictions()
]
Path(f"{scene}.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
print(time.perf_counter() - start_s)
