"""Save YOLO11n, built from its config, for PyTorch and as ONNX. Usage: PATH.pt"""

import sys

from ultralytics import YOLO

YOLO("yolo11n.yaml").save(sys.argv[1])
YOLO(sys.argv[1]).export(format="onnx", imgsz=640)
