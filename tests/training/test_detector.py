"""Crops keep boxes on their objects, and what the loss teaches is what the engine reads."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from overfly.core.boxes import iou
from overfly.datasets.record import Record
from overfly.engines.dense import find_peaks
from overfly.training import crops
from overfly.training.calibrate import CalibrateStage, empty_images, pick_threshold, quiet_threshold
from overfly.training.detector_loss import IGNORED, dense_losses

BOX = 150, 100, 210, 130


@given(seed=st.integers(0, 10**6), plain=st.booleans())
def test_a_box_follows_its_object(seed, plain):
    pixels = np.zeros((300, 400), np.uint8)
    pixels[100:130, 150:210] = 255
    picture = crops.Picture(pixels, "sar", np.array([[*BOX, 0.0]]), np.ones(1, bool))
    piece, boxes = crops._cut(picture, (256, 224), 2.2, plain, np.random.default_rng(seed))
    rows, columns = np.nonzero(piece > 127)
    for *box, _, exact in boxes[boxes[:, 4] >= 0]:
        seen = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        if exact:
            assert np.abs(seen - box).max() <= 1
        else:
            assert iou(seen, np.array(box)) > 0.3


def test_processes_share_a_batch_without_changing_it():
    pixels = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)
    picture = crops.Picture(pixels, "opt", np.array([[*BOX, 0.0]]), np.ones(1, bool))
    whole, odd = (
        crops.Crops([([picture], 1)], 64, 40, rows, 0, 2, 0.3)(5)["pixels"]["opt"]
        for rows in (range(40), range(1, 40, 2))
    )
    assert np.array_equal(whole[1::2], odd)


def test_maps_fitted_to_the_loss_decode_to_the_boxes():
    truth = np.array([[10, 12, 40, 26], [40, 12, 52, 24], [20, 34, 60, 62]], float)
    boxes = torch.tensor(np.column_stack([truth, [0, 0, 1], [1, 1, 1]])[None]).float()
    maps = torch.tensor([2.0] * 16 + [-3.0] * 8)[None, :, None, None].repeat(1, 1, 8, 8)
    optimiser = torch.optim.Adam([maps.requires_grad_()], 0.05)
    for _ in range(250):
        optimiser.zero_grad()
        cells = torch.nn.functional.pixel_shuffle(maps, 2)
        sum(dense_losses(cells, boxes, torch.ones(1, 2, dtype=bool)).values()).backward()
        optimiser.step()
    for class_id, own in enumerate([truth[:2], truth[2:]]):
        overlaps = iou(find_peaks(maps.detach().numpy()[0], class_id, 0.5).xyxy_px[:, None], own)
        assert (overlaps.max(axis=0) > 0.85).all() and (overlaps.max(axis=1) > 0.85).all()


def test_unlabelled_classes_and_ignored_regions_are_no_negatives():
    maps = torch.zeros(1, 6, 16, 16, requires_grad=True)
    boxes = torch.tensor([[[0, 0, 28, 64, IGNORED, 0]]]).float()
    dense_losses(maps, boxes, torch.tensor([[True, False]]))["score"].backward()
    assert (maps.grad[0, 4, :, 9:] > 0).all()
    assert not maps.grad[0, 4, :, :7].any() and not maps.grad[0, 5].any()


def test_the_threshold_falls_between_hits_and_false_alarms():
    outcome = np.array([0.9, 0.6, 0.3, 0.2]), np.array([True, True, False, False]), 2
    assert pick_threshold([outcome], 0.1) == pytest.approx(0.45, abs=0.02)
    assert pick_threshold([], 0.1) == 0.1


@pytest.mark.parametrize(("rate", "threshold"), [(0, 0.7), (0.1, 0.46), (0.2, 0.31), (1, 0.15)])
def test_a_threshold_rises_until_empty_images_are_quiet_enough(rate, threshold):
    false_scores = [np.array([0.9, 0.305]), np.array([0.455]), *[np.zeros(0)] * 8]
    assert quiet_threshold(false_scores, rate) == threshold


def test_false_alarms_are_counted_on_empty_images_of_named_sources_and_never_on_test():
    records = [
        Record.model_construct(source=source, split=split, labels=labels)
        for source in ("sea", "land")
        for split in ("train", "val", "test")
        for labels in ([], ["ship"])
    ]
    (chosen,) = empty_images(CalibrateStage(false_alarms={"sea": 0.1}), records)
    assert sorted((r.source, r.split, r.labels) for r in chosen) == [
        ("sea", "train", []),
        ("sea", "val", []),
    ]
