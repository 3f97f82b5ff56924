import shlex
from pathlib import Path

import numpy as np
import pytest

from mlsbmp import ModelError
from mlsbmp._support import first_use
from mlsbmp.models import cache, shipped
from mlsbmp.models.file import ModelFile


def test_a_model_opens_only_whole_and_for_its_own_robot(tmp_path):
    file = tmp_path / "model.safetensors"
    ModelFile("net", "robot-a", "a command", {"w": np.arange(6.0).reshape(2, 3).T}).save(file)
    model = ModelFile.load(file, "net", "robot-a")
    assert (model.command, model.arrays["w"].tolist()) == ("a command", [[0, 3], [1, 4], [2, 5]])
    with pytest.raises(ModelError, match="'robot-a', not 'robot-b'"):
        ModelFile.load(file, "net", "robot-b")
    file.write_bytes(file.read_bytes()[:-1] + b"\x01")
    with pytest.raises(ModelError, match="damaged"):
        ModelFile.load(file, "net", "robot-a")


@pytest.mark.parametrize("file", sorted(shipped.FOLDER.glob("*.safetensors")), ids=lambda f: f.stem)
def test_a_shipped_model_records_a_command_for_any_machine(file):
    words = shlex.split(ModelFile.load(file).command)
    assert words[:2] == ["mlsbmp", "train"]
    assert not [word for word in words if Path(word).is_absolute()]


def test_the_cache_makes_once_and_again_after_damage():
    made = []

    def get():
        return cache.cached("test-1", "x", lambda: made.append(1) or {"a": np.ones(2)})[
            "a"
        ].tolist()

    assert (get(), get(), len(made)) == ([1, 1], [1, 1], 1)
    next(first_use.cache_folder().glob("test-1-x*")).write_bytes(b"rubbish")
    assert (get(), len(made)) == ([1, 1], 2)


def test_a_cache_that_cannot_be_written_only_warns(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MLSBMP_CACHE", str(tmp_path / "file"))
    with pytest.warns(UserWarning, match="MLSBMP_CACHE"):
        assert cache.cached("test-1", "y", lambda: {"a": np.ones(1)})["a"] == 1
