"""The database of an experiment's folder, and adding runs to it.

Each run is a transaction of its own, and a run's key is unique, so however the experiment ends, a
finished run is there once.
"""

import contextlib
import fcntl
import json
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from time import time
from typing import Any

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.experiments.outcome import COUNTS, Outcome

FILE, FORMAT_VERSION = "runs.sqlite", 2
APPLICATION_ID = int.from_bytes(b"mlsb")
FROM_PROBLEMS = "scripts"
"""The key in a planner's definition for what it has taken from the problems, which is no option."""

Key = tuple[int, int, float, int, int]
"""The numbers of a problem and a planner, the time limit, the iteration limit or 0, the seed."""

_KEY = "problem, planner, time_limit, iteration_limit, seed"
_FORMAT_1 = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
CREATE TABLE problems (
    id INTEGER PRIMARY KEY, name TEXT UNIQUE, definition TEXT,
    scene TEXT, kind TEXT, direct REAL, expected REAL, features TEXT);
CREATE TABLE planners (id INTEGER PRIMARY KEY, name TEXT UNIQUE, definition TEXT, portable INTEGER);
CREATE TABLE machines (id INTEGER PRIMARY KEY, facts TEXT UNIQUE);
CREATE TABLE runs (
    problem INTEGER, planner INTEGER, time_limit REAL, iteration_limit INTEGER, seed INTEGER,
    machine INTEGER, finished REAL, status TEXT, message TEXT, seconds REAL,
    first_seconds REAL, cost REAL,
    iterations INTEGER, exact_checks INTEGER, proxy_checks INTEGER, repairs INTEGER,
    fallbacks INTEGER, vertices INTEGER,
    stages TEXT, extra TEXT, progress BLOB, width INTEGER, path BLOB, controls BLOB,
    UNIQUE ({_KEY}));
COMMIT;
"""
_ADDED = {"learned_samples": "INTEGER", "cpu_seconds": "REAL", "stats_seconds": "REAL"}
_TO_FORMAT_2 = (
    *(f"ALTER TABLE runs ADD COLUMN {name} {kind}" for name, kind in _ADDED.items()),
    "CREATE TABLE imported (digest TEXT PRIMARY KEY) WITHOUT ROWID",  # Of each run from a log.
    "PRAGMA user_version = 2",
)
OUTCOME_COLUMNS = (
    "status, seconds, message, cost, stages, extra, progress, width, path, controls, "
    f"cpu_seconds, stats_seconds, {', '.join(COUNTS)}"
)


@contextlib.contextmanager
def reported(file: Path) -> Iterator[None]:
    """Turn SQLite's errors into an ``InputError`` that names the file."""
    try:
        yield
    except sqlite3.Error as error:
        raise InputError(f"{file}: {error}") from error


def _format_of(connection: sqlite3.Connection, file: Path) -> int:
    """Return a database's version. Refuse one that is not ours, or that we cannot read."""
    (mark,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if mark != APPLICATION_ID:
        raise InputError(f"{file}: holds no results of mlsbmp")
    if not 1 <= version <= FORMAT_VERSION:
        readable = f"this version reads 1 to {FORMAT_VERSION}"
        raise InputError(f"{file}: has format {version}, and {readable}")
    return version


@contextlib.contextmanager
def reading(file: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection that changes nothing, on which runs have the newest format's columns."""
    address = f"{file.resolve().as_uri()}?mode=ro"
    with reported(file), contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
        if _format_of(connection, file) == 1:
            empty = ", ".join(f"NULL AS {name}" for name in _ADDED)
            connection.execute(f"CREATE TEMP VIEW runs AS SELECT *, {empty} FROM main.runs")
        yield connection


def check_folder(folder: Path) -> None:
    """Refuse a folder in which our files could replace someone else's."""
    if not folder.exists() or (folder / FILE).exists():
        return
    if not folder.is_dir() or any(file.name[0] != "." for file in folder.iterdir()):
        raise InputError(f"{folder}: is in use, and holds no {FILE} to resume; name a new folder")


@contextlib.contextmanager
def opened(folder: Path) -> Iterator["Store"]:
    """Yield a folder's store, for one process at a time."""
    file = folder / FILE
    check_folder(folder)
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((folder / ".lock").open("a"))
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Unlike flock's, no fork inherits it.
        except BlockingIOError as error:
            raise InputError(f"{folder}: another experiment is running in it") from error
        except OSError as error:
            raise InputError(f"{folder}: cannot be written: {error.strerror}") from error
        stack.enter_context(reported(file))
        connection = sqlite3.connect(file, isolation_level=None)
        stack.callback(connection.close)
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            connection.executescript(_FORMAT_1)
        if _format_of(connection, file) == 1:
            with connection:
                for statement in ("BEGIN", *_TO_FORMAT_2):
                    connection.execute(statement)
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        try:
            yield Store(connection, folder)
        finally:
            with contextlib.suppress(sqlite3.OperationalError):  # Unless someone is reading it.
                connection.execute("PRAGMA journal_mode = DELETE")  # So that it is one file again.


class Store:
    """Adds problems, planners and runs to the database of a folder."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._connection, self.folder, self._machines = connection, folder, dict[str, int]()

    @contextlib.contextmanager
    def at_once(self) -> Iterator[None]:
        """Make what the block adds one transaction."""
        with self._connection:
            self._connection.execute("BEGIN")
            yield

    def definition(self, what: str, name: str) -> str | None:
        """Return what is stored as the definition of a ``problem`` or ``planner``, if anything."""
        found = self._connection.execute(f"SELECT definition FROM {what}s WHERE name = ?", (name,))
        return next(found, (None,))[0]

    def number(self, what: str, name: str, definition: str, rest: Callable[[], tuple]) -> int:
        """Return the id of a ``problem`` or ``planner``, which is added if it is new.

        A name that has runs keeps its meaning. ``rest`` gives the remaining columns.
        """
        run = self._connection.execute
        found = run(f"SELECT id, definition FROM {what}s WHERE name = ?", (name,)).fetchone()
        if found and found[1] == definition:
            return found[0]
        if found and run(f"SELECT 1 FROM runs WHERE {what} = ?", found[:1]).fetchone():
            change = f" (it was {found[1]})" * (what == "planner")
            raise InputError(
                f"{self.folder}: holds runs of another {what} named {name!r}{change}; "
                "use a new folder, or else give yours a new name"
            )
        row = found and found[0], name, definition, *rest()
        return run(f"REPLACE INTO {what}s VALUES ({_marks(row)})", row).lastrowid or 0

    def features(self, problem: int) -> str:
        """Return a problem's features as JSON."""
        query = "SELECT features FROM problems WHERE id = ?"
        return self._connection.execute(query, (problem,)).fetchone()[0]

    def set_features(self, problem: int, features: str) -> None:
        """Replace a problem's features."""
        query = "UPDATE problems SET features = ? WHERE id = ?"
        self._connection.execute(query, (features, problem))

    def has(self, key: Key) -> bool:
        """Say whether a run is stored."""
        query = f"SELECT 1 FROM runs WHERE ({_KEY}) = ({_marks(key)})"
        return self._connection.execute(query, key).fetchone() is not None

    def redefine_problem(self, name: str, definition: str, facts: tuple) -> None:
        """Replace what is kept of a problem, if it is there. Its runs stay."""
        columns, row = "definition, scene, kind, direct, expected, features", (definition, *facts)
        query = f"UPDATE problems SET ({columns}) = ({_marks(row)}) WHERE name = ?"
        self._connection.execute(query, (*row, name))

    def add_logged(
        self,
        key: tuple[int, int, float, int],
        seed: int | None,
        origin: str,
        outcome: Outcome,
        machine: str,
        finished: float,
    ) -> None:
        """Store a run from a log, unless it is stored. ``origin`` is its fingerprint.

        If it has no seed, or another run has that, it gets the next one after the highest.
        """
        run = self._connection.execute
        if not run("INSERT OR IGNORE INTO imported VALUES (?)", (origin,)).rowcount:
            return
        its_runs = "runs WHERE (problem, planner, time_limit, iteration_limit) = (?, ?, ?, ?)"
        holder = run(f"SELECT seconds FROM {its_runs} AND seed = ?", (*key, seed)).fetchone()
        if holder == (outcome.seconds,):  # The log was exported from this folder.
            return
        if seed is None or holder:
            (seed,) = run(f"SELECT ifnull(max(seed) + 1, 0) FROM {its_runs}", key).fetchone()
        self.add((*key, seed), outcome, machine, finished)

    def add(self, key: Key, outcome: Outcome, machine: str, finished: float | None = None) -> None:
        """Store a run, with the facts of its machine as JSON. By default it has just finished."""
        stats, controls = outcome.stats, outcome.controls
        row = (
            *(*key, self._machine(machine), time() if finished is None else finished),
            outcome.first_seconds if outcome.solved else None,
            *(outcome.status, outcome.seconds, outcome.message),
            outcome.cost if outcome.solved else None,
            *(json.dumps(part, default=float) for part in (stats.stages, dict(outcome.extra))),
            *(_packed(stats.progress), outcome.path.shape[1], _packed(outcome.path)),
            None if controls is None else _packed(controls),
            *(outcome.cpu_seconds, float(stats.seconds), *map(outcome.count, COUNTS)),
        )
        into = f"runs ({_KEY}, machine, finished, first_seconds, {OUTCOME_COLUMNS})"
        self._connection.execute(f"INSERT OR IGNORE INTO {into} VALUES ({_marks(row)})", row)

    def _machine(self, facts: str) -> int:
        if facts not in self._machines:
            run = self._connection.execute
            run("INSERT OR IGNORE INTO machines (facts) VALUES (?)", (facts,))
            found = run("SELECT id FROM machines WHERE facts = ?", (facts,))
            self._machines[facts] = found.fetchone()[0]
        return self._machines[facts]


def _marks(row: tuple) -> str:
    return ", ".join("?" * len(row))


def _packed(rows: Any) -> bytes:
    return np.asarray(rows, "<f8").tobytes()
