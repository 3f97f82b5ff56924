"""Expanding a xacro file, by ROS's own package and without a ROS installation.

That package keeps its state in globals, changes PyYAML's, and has no limits on size or time. So it
runs in a process of its own, which is this module as a program.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from mlsbmp._support import extras
from mlsbmp.errors import InputError
from mlsbmp.robots.packages import PackageFinder

MAX_SECONDS = 30.0


def expanded(
    content: bytes, file: Path, packages: Mapping[str, Path], mappings: Mapping[str, str]
) -> bytes:
    """Return the XML that a xacro document stands for.

    Args:
        content: The document.
        file: Where it lies. Its includes and packages are looked for from there.
        packages: The folders of any packages that are not found by themselves.
        mappings: The values of its arguments.
    """
    extras.imported("xacro")
    job = json.dumps([str(file.absolute()), {k: str(v) for k, v in packages.items()}, mappings])
    try:
        done = subprocess.run(
            [sys.executable, "-X", "utf8", "-P", "-m", __name__, job],
            input=content,
            capture_output=True,
            timeout=MAX_SECONDS,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"takes xacro more than the limit of {MAX_SECONDS:g} s") from None
    if done.returncode:
        reason = done.stdout or done.stderr.strip().rpartition(b"\n")[2]
        raise InputError(f"xacro: {reason.decode(errors='replace')}")
    return done.stdout


class _Arguments(dict):
    """The values of a document's arguments. It notes the names that xacro asks for."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self.asked = set[str]()

    def __contains__(self, name: Any) -> bool:
        self.asked.add(name)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        if name not in self:
            cure = f"give it with mappings= or --mapping {name}=VALUE"
            raise InputError(f"the argument {name!r} has no default; {cure}")
        return super().__getitem__(name)


def _expand(file: str, packages: dict[str, str], mappings: dict[str, str]) -> bytes:
    import xacro

    # ROS's index of packages is what xacro asks for $(find NAME).
    finder = PackageFinder(file, packages)
    index = SimpleNamespace(get_package_share_directory=lambda name: str(finder.folder(name)))
    vars(sys)["modules"] |= {"ament_index_python": index, "ament_index_python.packages": index}
    xacro.init_stacks(file)
    xacro.substitution_args_context["filename"] = file
    try:
        with contextlib.redirect_stdout(sys.stderr):
            document = xacro.parse(sys.stdin.buffer)
            xacro.process_doc(document, mappings=(arguments := _Arguments(mappings)))
    except Exception as error:
        cause: Any = error
        while not isinstance(cause, InputError | None):
            cause = getattr(cause, "exc", None)
        within = "".join(f", in {name}" for name in xacro.filestack[1:][-1:])
        raise InputError(f"{cause or error}{within}") from error
    # Launch files pass the same values to several documents, so only a near miss is an error.
    for name in mappings.keys() - arguments.asked:
        if meant := get_close_matches(name, arguments.asked - mappings.keys(), 1, 0.83):
            raise InputError(f"there is no argument {name!r}, but there is {meant[0]!r}")
    return document.toxml(encoding="utf-8")


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(_expand(*json.loads(sys.argv[1])))
    except InputError as refusal:
        print(refusal, end="")
        sys.exit(1)
