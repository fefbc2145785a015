import json
import shutil

import numpy as np
import pytest
from PIL import Image

from overfly.core.errors import InputError
from overfly.datasets.sources import Source, read_source

BOX = (20, 10, 60, 40)
VOC = (
    "<annotation>\n<filename>old name.png</filename>\n<size><width>100</width><height>50</height>"
    "</size>\n<object><name>Storage_Tank</name><bndbox><xmin>20</xmin><ymin>10.0</ymin>"
    "<xmax>60</xmax><ymax>40</ymax></bndbox></object>\n</annotation>"
)
DOTA_ROW = "20 25 40 10 60 25 40 40 storage-tank 0"


def coco(**annotation):
    box = {"id": 7, "image_id": 1, "category_id": 3, "bbox": [20, 10, 40, 30]} | annotation
    images = [
        {"id": 1, "file_name": "C:\\labelling\\A.JPG", "width": 100, "height": 50},
        {"id": 2, "file_name": "b.png", "width": 100, "height": 50},
    ]
    categories = [{"id": 3, "name": "StorageTank"}]
    return json.dumps({"images": images, "categories": categories, "annotations": [box]}, indent=1)


def yolo(row):
    return {"classes.txt": "Storage Tank", "labels/a.txt": row, "labels/b.txt": ""}


# Each has one storage tank in a.png, and nothing in b.png.
LAYOUTS = {
    "coco": {"annotations/boxes.json": coco()},
    "voc": {"Annotations/a.xml": VOC, "Annotations/b.xml": "<annotation/>"},
    "yolo": yolo("0 0.4 0.5 0.4 0.6"),
    "yolo polygon": yolo("0 0.2 0.5 0.4 0.2 0.6 0.5 0.4 0.8"),
    "yolo with yaml": {
        "data.yaml": "nc: 2\nnames: {5: storage tank}",
        "labels/a.txt": "5\t0.4\t0.5\t0.4\t0.6",
        "labels/b.txt": "",
    },
    "dota": {
        "labelTxt/a.txt": f"imagesource:GF\ngsd:0.5\n{DOTA_ROW}",
        "labelTxt/b.txt": "gsd:null",
    },
}
SAVED_AS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
    "blank rows": lambda text: text.replace("\n", " \n\n") + "\n\n",
}


def write(folder, files, images=("images/a.png", "images/b.png")):
    for name in (*files, *images):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    for shade, name in enumerate(images):
        Image.new("RGB", (100, 50), (shade, 9, 9)).save(folder / name)
    return folder


def read(path, **settings):
    return list(read_source(Source(name="set", path=path, modality="opt", **settings)))


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_box_however_it_was_saved(tmp_path, layout, saved_as):
    files = {name: SAVED_AS[saved_as](text) for name, text in LAYOUTS[layout].items()}
    full, empty = read(write(tmp_path, files))
    assert (full.image.name, full.labels) == ("a.png", ["storage tank"])
    assert np.allclose(full.xyxy_px, [BOX])
    assert (empty.labels, empty.complete) == ([], ["storage tank"])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (yolo("0 0.4 0.5 0.4 0.6\n\n0 0.4 0.5"), r"a.txt, line 3: the row has 2 numbers"),
        (yolo("0 40 25 40 30"), r"a.txt, line 1: 40 is not a fraction"),
        (yolo("4 0.4 0.5 0.4 0.6"), r"line 1: class 4 has no name"),
        (yolo("0 0.4 0.5 0.4 0.6\n0 nan 0.5 0.4 0.6"), r"line 2: .* not a finite number"),
        ({"labels/a.txt": "0 0.4 0.5 0.4 0.6"}, "Add classes.txt"),
        (yolo("") | {"labels/c.txt": "0 0.4 0.5 0.4 0.6"}, r"c.txt: the image 'c' is not under"),
        ({"a.json": coco(bbox=[200, 10, 40, 30])}, r"annotation 7: the box lies outside"),
        ({"a.json": coco(bbox=[20, 10, -5, 30])}, r"annotation 7: the box ends before"),
        ({"a.json": coco(category_id=9)}, r"annotation 7: '9' is missing"),
        ({"a.json": coco()[:-30]}, r"a.json: .* line \d+"),
        ({"a.xml": VOC.replace("xmax", "right")}, r"a.xml, object 1: 'xmax' is missing"),
        ({"a.xml": VOC[:-5]}, r"a.xml: .* line 5"),
        ({"a.txt": f"{DOTA_ROW}\n1 2 3 ship 0"}, r"a.txt, line 2"),
        ({"a.jsonl": '{"image": "a.png", "caption": "x"}\n{"image": "b.png"}'}, r"line 2"),
        ({"notes.txt": "no labels"}, "Found no labels"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, files))


def test_an_image_with_no_label_file_is_no_negative(tmp_path):
    files = {"classes.txt": "tank", "labels/a.txt": "0 0.4 0.5 0.4 0.6"}
    assert [record.image.name for record in read(write(tmp_path, files))] == ["a.png"]


def test_splits_with_the_same_file_names_find_their_own_images(tmp_path):
    row = "0 0.4 0.5 0.4 0.6"
    files = {"data.yaml": "names: [tank]", "train/labels/1.txt": row, "valid/labels/1.txt": row}
    write(tmp_path, files, ["train/images/1.png", "valid/images/1.png"])
    found = [(r.split, r.image.parts[-3]) for r in read(tmp_path / "data.yaml")]
    assert found == [("train", "train"), ("val", "valid")]


def test_a_source_renames_ignores_and_knows_what_is_absent(tmp_path):
    rows = (
        f"{DOTA_ROW}\n0 0 9 0 9 9 0 9 Small-Vehicle 0\n1 1 5 1 5 5 1 5 ship 1\n2 2 6 2 6 6 2 6 x 0"
    )
    write(tmp_path, {"a.txt": rows, "b.txt": ""})
    settings = {"rename": {"small vehicle": "vehicle"}, "ignore": ["X"], "partial": ["vehicle"]}
    full, empty = read(tmp_path, absent=["airplane"], **settings)
    assert full.labels == ["storage tank", "vehicle"]
    assert full.ignore_xyxy_px == [(1, 1, 5, 5), (2, 2, 6, 6)]
    assert full.complete == ["airplane", "ship", "storage tank", "vehicle"]
    assert empty.complete == ["airplane", "ship", "storage tank"]


def test_json_lines_join_and_contents_limit_what_is_absent(tmp_path):
    rows = [
        {"image": "images/a.png", "question": "Any cars?", "answer": True, "contains": ["cars"]},
        {"image": "images/a.png", "caption": "Two cars."},
        {"Image": "b.png", "Label": "Bare_Soil", "contains": [], "split": "Validation"},
    ]
    write(tmp_path, {"all.jsonl": "\n\n".join(map(json.dumps, rows))})
    cars, soil = read(tmp_path, absent_unless={"vehicle": ["cars"]})
    assert (cars.questions[0].answer, cars.captions, cars.complete) == ("yes", ["Two cars."], [])
    assert (soil.scene, soil.split, soil.complete) == ("bare soil", "val", ["vehicle"])


def test_an_absolute_path_leads_outside_the_labels_folder(tmp_path):
    row = {"image": str(tmp_path / "images/a.png"), "caption": "A field."}
    write(tmp_path, {"elsewhere/said.jsonl": json.dumps(row)})
    assert read(tmp_path / "elsewhere")[0].image == tmp_path / "images/a.png"


def test_folders_of_classes(tmp_path):
    write(tmp_path, {}, ["val/Train_Station/1.png", "train/beach/1.png", "train/beach/.2.png"])
    assert [(r.scene, r.split) for r in read(tmp_path)] == [
        ("beach", "train"),
        ("train station", "val"),
    ]


def test_fit_rs_relations_with_turned_boxes(tmp_path):
    question = "<rbox>({<40><50><60><40>|<90>})</rbox> and <rbox>({<10><10><20><20>|<90>})</rbox>?"
    answer = "subject: boat, object: dock, the boat is <rel>docked at</rel>, <rel>over</rel> it."
    turns = [{"value": text} for text in ("Describe it.", "A port.", question, answer)]
    test_row = {"image": "b.png", "question": question, "ground_truth": answer}
    files = {
        "FIT-RS-train.json": json.dumps([{"image": "a.png", "conversations": turns}]),
        "test_FITRS_complex_comprehension_eval.jsonl": json.dumps(test_row),
    }
    train, test = read(write(tmp_path, files))
    assert (train.split, test.split, train.complete) == ("train", "test", [])
    assert train.labels == test.labels == ["boat", "dock"]
    assert np.allclose(train.xyxy_px[0], BOX)
    assert train.relations == [(0, "docked at", 1), (0, "over", 1)]


RECON_LINES = f"imagesource:GF\n1 1 5 1 5 5 1 5 van 1\n{DOTA_ROW}\n0 0 9 0 9 9 0 9 road 0"


@pytest.mark.parametrize(
    ("files", "image"),
    [
        (
            {
                "labelTxt/a.txt": RECON_LINES,
                "relTxt/a.txt": "1 2 3\n0 2 1",
                "dataset_split.json": '{"test": ["a.png"]}',
            },
            "images/a.png",
        ),
        (
            {
                "test/annfiles/a.txt": RECON_LINES,
                "test/test_r.json": '{"images": [{"id": 4, "file_name": "a.png"}]}',
                "test/rel_r.json": json.dumps(
                    {"rel_categories": ["__background__", "close-to"], "test": {"4": [[1, 2, 1]]}}
                ),
            },
            "test/images/a.png",
        ),
    ],
)
def test_recon1m_relations_follow_their_objects_when_one_is_left_out(tmp_path, files, image):
    (record,) = read(write(tmp_path, files, [image]))
    assert (record.split, record.labels) == ("test", ["storage tank", "road"])
    assert record.relations == [(0, "close to", 1)]


@pytest.mark.parametrize(
    ("folder", "images", "boxes", "label"),
    [
        ("voc", 3, 4, "ship"),
        ("yolo", 3, 4, "ship"),
        ("coco-hit-uav", 3, 23, "car"),
        ("coco-roboflow", 3, 17, "aircrafts"),
        ("vhr10", 2, 5, "airplane"),
    ],
)
def test_real_boxes_in_their_original_layouts(data, folder, images, boxes, label):
    records = read(data / "formats" / folder)
    labels = [name for record in records for name in record.labels]
    assert (len(records), len(labels), labels[0]) == (images, boxes, label)


def test_real_words_in_their_original_layouts(data, tmp_path):
    for name in ("rsvqa", "ucm-captions"):
        shutil.copytree(data / "formats" / name, tmp_path / name, copy_function=shutil.copyfile)
        (tmp_path / name).chmod(0o755)
    questions = json.loads((tmp_path / "rsvqa/LR_split_val_questions.json").read_text())[
        "questions"
    ]
    write(tmp_path / "rsvqa", {}, {f"Images_LR/{row['img_id']}.png" for row in questions})
    listed = json.loads((tmp_path / "ucm-captions/dataset.json").read_text())["images"]
    write(tmp_path / "ucm-captions", {}, [f"imgs/{row['filename']}" for row in listed])
    asked, described = read(tmp_path / "rsvqa"), read(tmp_path / "ucm-captions")
    assert sum(len(record.questions) for record in asked) == len(questions)
    assert (asked[0].split, asked[0].questions[0].answer) == ("val", "rural")
    named = read(tmp_path / "rsvqa", scene_by_answer={"Rural": "countryside"})
    assert (asked[0].scene, named[0].scene) == (None, "countryside")
    assert described[0].captions[0] == "There is a piece of farmland ."
