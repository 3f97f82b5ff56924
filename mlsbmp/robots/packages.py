"""Finding the packages and meshes that a robot's file names, without ever taking a wrong one."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from mlsbmp._support import files, loose_xml
from mlsbmp._support.files import FilePath
from mlsbmp.errors import InputError

_PACKAGE_SCHEMES = ("package", "model")  # The second is Gazebo's.
_MANIFEST = "package.xml"


class PackageFinder:
    """Resolves the file names in one URDF.

    Args:
        urdf: The URDF file.
        packages: The folders that the user gives for package names.
        uris: All mesh file names in the URDF, which tell what packages it draws on.
    """

    def __init__(
        self, urdf: FilePath, packages: Mapping[str, FilePath], uris: Iterable[str] = ()
    ) -> None:
        folder = Path(urdf).absolute().parent
        # The parents of "here/../robot" would include "here".
        self._folder = folder.resolve() if ".." in folder.parts else folder
        self._above = [self._folder, *self._folder.parents]
        self._given = packages
        self._home = next(filter(_is_package, self._above), None)
        parts = map(_split, uris)
        self._named = {name.split("/")[0] for scheme, name in parts if scheme in _PACKAGE_SCHEMES}
        self._name_of = functools.cache(_name_of)
        self._crawl = functools.cache(_packages_below)

    def folder(self, package: str) -> Path:
        """Return the folder of a package."""
        if package in self._given:
            return Path(self._given[package]).absolute()
        by_folder = (folder for folder in self._above if folder.name == package)
        if found := next(itertools.chain(self._folders_of(package), by_folder), None):
            return found
        raise InputError(f"the package {package!r} is not found; {_advice(package)}")

    def find(self, uri: str) -> Path:
        """Return the file for a path, or for a ``file://``, ``package://`` or ``model://`` URI."""
        scheme, name = _split(uri)
        folders: Iterable[Path]
        if scheme in ("", "file"):
            # PyBullet's robots have urdf/ beside meshes/, and name their meshes from above both.
            folders = self._above[: 1 if self._home == self._folder else 2]
            advice = f"looked for {self._folder / name}"
        elif scheme in _PACKAGE_SCHEMES:
            package, _, name = name.partition("/")
            name = name.lstrip("/")
            if package in self._given:
                folders = [given := Path(self._given[package])]
                advice = f"looked for {given / name}"
            else:
                folders = self._candidates(package)
                advice = _advice(package)
        else:
            raise InputError(f"mesh {uri!r}: only paths, file:// and package:// are supported")
        for folder in folders:
            for file in (folder / name, folder / unquote(name)):
                if os.path.isfile(file):
                    return file
        raise InputError(f"mesh {uri!r} not found; {advice}")

    def _candidates(self, package: str) -> Iterator[Path]:
        """Yield the folders that may hold a package's files, the likeliest first."""
        known = False
        for folder in self._folders_of(package):
            known = True
            yield folder
        if known:
            return
        # Pinocchio goes by folder names, and its example robots' manifests have other names.
        yield from (folder for folder in self._above if folder.name == package)
        if self._may_be_renamed(package):
            yield from self._above

    def _folders_of(self, package: str) -> Iterator[Path]:
        """Yield the folders that go by a package's name, as ``_name_of`` gives it."""

        def places() -> Iterator[Path]:
            yield from filter(_is_package, self._above)
            yield from (folder / package for folder in self._above)
            for root in _search_path("ROS_PACKAGE_PATH"):
                yield root / package
                yield from self._crawl(root)
            yield from (root / "share" / package for root in _search_path("AMENT_PREFIX_PATH"))
            if self._home is not None:  # The other packages of its workspace.
                yield from sorted(file.parent for file in self._home.parent.glob(f"*/{_MANIFEST}"))
                for folder in self._home.parents:
                    yield from self._crawl(folder) if folder.name == "src" else ()

        return (folder for folder in places() if self._name_of(folder) == package)

    def _may_be_renamed(self, package: str) -> bool:
        """Say whether the folders around the URDF can only be this package, under another name."""
        if self._home is not None:
            return False
        # Each other package must be known to lie elsewhere, or these files may belong to it.
        for other in self._named - {package}:
            given = self._given.get(other)
            folder = next(self._folders_of(other), None) if given is None else Path(given)
            if folder is None or self._folder.resolve().is_relative_to(folder.resolve()):
                return False
        return True


def _advice(package: str) -> str:
    return f"give the folder of {package!r} with packages= or --package {package}=FOLDER"


def _split(uri: str) -> tuple[str, str]:
    """Return a URI's scheme in lower case ("" for a plain path), and the rest of it."""
    scheme, _, name = uri.strip().replace("\\", "/").rpartition("://")
    scheme = scheme.lower()
    return scheme, name.lstrip("/") if scheme in _PACKAGE_SCHEMES else name


def _is_package(folder: Path) -> bool:
    return os.path.isfile(folder / _MANIFEST)


def _name_of(folder: Path) -> str | None:
    """Return the package name in a folder's package.xml, or else the name of the folder.

    It is None if there is no such folder.
    """
    if _is_package(folder):
        with suppress(InputError):  # An unrelated package's damaged file must not stop the search.
            for root in loose_xml.parse(files.read(folder / _MANIFEST, 1)):
                if name := root.findtext("name", "").strip():
                    return name
    return folder.name if os.path.isdir(folder) else None


def _packages_below(root: Path) -> list[Path]:
    """Return the packages in and below a folder. As in ROS, none lies within another."""
    found = []
    for folder, below, names in os.walk(root):
        below[:] = sorted(name for name in below if not name.startswith("."))
        if _MANIFEST in names:
            found.append(Path(folder))
            below.clear()
    return found


def _search_path(variable: str) -> list[Path]:
    return [Path(folder) for folder in os.environ.get(variable, "").split(os.pathsep) if folder]
