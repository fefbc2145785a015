"""RSVQA, low and high resolution: files of questions and of answers for each split."""

from collections.abc import Iterator
from pathlib import Path

from overfly.datasets.readers.entry import (
    Entry,
    Images,
    files_under,
    load_json,
    reading,
    split_in,
)
from overfly.datasets.record import Question


def label_files(path: Path) -> list[Path]:
    """Each split's questions. HR's `test_phili`, from another city, only if named outright."""
    files = [file for file in files_under(path, ".json") if file.match("*_split_*_questions.json")]
    return [file for file in files if file == path or "phili" not in file.name]


def read(path: Path) -> Iterator[Entry]:
    """Rows that belong to other splits are stubs, and are skipped."""
    images = Images(path)
    for file in label_files(path):
        answers_file = file.with_name(file.name.replace("_questions", "_answers"))
        by_image: dict[str, list[Question]] = {}
        with reading(answers_file, "RSVQA's answers"):
            rows = load_json(answers_file)["answers"]
            answers = {row["id"]: str(row["answer"]) for row in rows if row["active"]}
        with reading(file, f"RSVQA's questions, each with an answer in {answers_file.name}"):
            for row in load_json(file)["questions"]:
                if row["active"]:
                    answer = answers[row["answers_ids"][0]]
                    question = Question(question=row["question"], answer=answer, type=row["type"])
                    by_image.setdefault(str(row["img_id"]), []).append(question)
        for name, questions in by_image.items():
            yield Entry(
                images.find(name, file, str(file)), split_in(file.stem), questions=questions
            )
