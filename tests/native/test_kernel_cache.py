"""The kernel cache never runs stale code, and a cache that fails is only a miss."""

import importlib
import sys
from types import SimpleNamespace

import numba
import pytest

from mlsbmp.native.kernels import load
from mlsbmp.native.structs import I64

SOURCES = {
    "cache_constants": """
import numpy as np
SCALE, PAIR, TABLE, WIDTH, DEFAULT, INSIDE = 2, (3, 4), np.array([5, 6]), 2, 7, 8
BY_MODULE = 9
class Sizes:
    STEP = 10
""",
    "cache_structures": """
from cache_constants import WIDTH
from mlsbmp.native.structs import I64, Struct
class Record(Struct):
    _fields_ = (("padding", I64 * WIDTH), ("value", I64))
""",
    "cache_helpers": """
from cache_constants import DEFAULT, INSIDE, SCALE, Sizes
from mlsbmp.native.kernels import inline
STEP = Sizes.STEP
@inline
def helper(x, default=DEFAULT):
    def nested():
        return INSIDE
    return SCALE * x + default + nested() + STEP + 11
""",
    "cache_kernels": """
import cache_constants
from cache_constants import PAIR, TABLE
from cache_helpers import helper
from cache_structures import Record
from mlsbmp.native.kernels import kernel
@kernel(Record)
def total(record):
    return helper(record.value) + PAIR[1] + TABLE[1] + cache_constants.BY_MODULE
def unrelated():
    return 0
""",
}
TOTAL = 2 * 100 + 7 + 8 + 10 + 11 + 4 + 6 + 9


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Four modules, which ``run`` imports afresh as a new process would."""
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    monkeypatch.setenv("MLSBMP_CACHE", str(tmp_path / "user"))

    def edit(old, new):
        (file,) = (file for file in tmp_path.glob("*.py") if old in file.read_text())
        file.write_text(file.read_text().replace(old, new))

    def run(after_import=lambda: None):
        """Return the kernel's answer, and whether it had to be compiled."""
        for name in SOURCES:
            monkeypatch.delitem(sys.modules, name, raising=False)
        module = importlib.import_module("cache_kernels")
        after_import()
        load(module.total)
        return module.total(module.Record(value=100)), bool(module.total.stats.cache_misses)

    return SimpleNamespace(edit=edit, run=run, folder=tmp_path)


def test_a_kernel_is_compiled_once(package):
    assert [package.run(), package.run()] == [(TOTAL, True), (TOTAL, False)]


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        pytest.param("= 2, (3", "= 3, (3", 100, id="a constant that a helper imports"),
        pytest.param("(3, 4)", "(3, 5)", 1, id="a tuple"),
        pytest.param("[5, 6]", "[5, 7]", 1, id="an array"),
        pytest.param("), 2, 7", "), 5, 7", 0, id="the length of a structure's field"),
        pytest.param("7, 8", "8, 8", 1, id="a default argument"),
        pytest.param("7, 8", "7, 9", 1, id="a constant in a nested function"),
        pytest.param("BY_MODULE = 9", "BY_MODULE = 10", 1, id="a module's attribute"),
        pytest.param("STEP = 10", "STEP = 11", 1, id="a constant derived from a third file"),
        pytest.param("+ 11", "- 11", -22, id="a helper's code"),
    ],
)
def test_an_edit_to_anything_that_a_kernel_reads_compiles_it_again(package, old, new, change):
    package.run()
    package.edit(old, new)
    assert package.run() == (TOTAL + change, True)


def test_it_does_not_matter_which_module_first_made_a_type_of_array(package, monkeypatch):
    package.run()
    monkeypatch.setattr(I64 * 2, "__module__", None)
    assert package.run() == (TOTAL, False)


def test_an_edit_to_other_code_does_not(package):
    package.run()
    package.edit("return 0", "return 1")
    assert package.run() == (TOTAL, False)


def test_an_upgrade_under_a_running_program_does_not_store_the_old_code_as_the_new(package):
    package.run(after_import=lambda: package.edit("+ 11", "+ 12"))
    assert package.run() == (TOTAL + 1, True)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:999] + bytes([b[999] ^ 1]) + b[1000:]],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(package, damage):
    package.run()
    (entry,) = package.folder.glob("__pycache__/*.kernel")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [package.run(), package.run()] == [(TOTAL, True), (TOTAL, False)]


def test_an_installation_that_cannot_be_written_uses_the_users_cache(package):
    (package.folder / "__pycache__").touch()  # A file in its place stops root too.
    assert [package.run(), package.run()] == [(TOTAL, True), (TOTAL, False)]


def test_without_any_folder_to_write_a_kernel_still_runs(package):
    (package.folder / "__pycache__").touch()
    (package.folder / "user").touch()
    with pytest.warns(UserWarning, match="MLSBMP_CACHE"):
        assert package.run() == (TOTAL, True)
