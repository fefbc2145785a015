import json
import shutil

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from overfly.core.config import LanguageConfig


@pytest.fixture(scope="session")
def miniature(data):
    return data / "deepseek-vl2-mini"


@pytest.fixture(scope="session")
def cases(miniature):
    return json.loads((miniature / "cases.json").read_bytes())


@pytest.fixture(scope="session")
def language(miniature, cases, tmp_path_factory):
    """The miniature as a base folder, with the stand-in tokenizer that its cases describe."""
    folder = tmp_path_factory.mktemp("deepseek")
    for name in ("config.json", "model.safetensors"):
        shutil.copyfile(miniature / name, folder / name)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    stand_ins = iter(sorted(letter for letter in alphabet if ord(letter) > 255))
    letters = [chr(byte) if chr(byte) in alphabet else next(stand_ins) for byte in range(256)]
    offset, special = cases["tokenizer"]["byte_offset"], cases["tokenizer"]["special_tokens"]
    vocabulary = {letter: byte + offset for byte, letter in enumerate(letters)}
    tokenizer = Tokenizer(models.BPE(vocabulary | special, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(list(special))
    tokenizer.save(str(folder / "tokenizer.json"))
    return LanguageConfig(backbone="deepseek-vl2", base=str(folder), tiles=9)
