"""The syntax of a benchmark log, as OMPL, MoveIt and Robowflex write it.

Header lines that older versions lack are optional. Every count is held to, so a log that is cut
short anywhere is refused.
"""

import io
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from mlsbmp._support import files
from mlsbmp.errors import InputError, shown

MOST_MEGABYTES = 256
_LONGEST_LIMIT = 1e9
_WORDS = {"": math.nan, "true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class LogTable:
    """A line of text for each run. They are split as they are read, which saves memory.

    Attributes:
        columns: Each column's name, with underscores for spaces.
        textual: Those of the columns whose type is no number.
        lines: Each line, after its number in the file.
    """

    columns: list[str]
    textual: set[str]
    lines: list[tuple[int, str]]

    def run(self, index: int) -> dict[str, float]:
        """Return the numbers of a run. Those that are empty, NaN or infinite are left out."""
        number, line = self.lines[index]
        return self._values(f"{line} ".split("; "), number)

    def samples(self, index: int) -> list[dict[str, float]]:
        """Return the numbers at each moment of a run's progress."""
        number, line = self.lines[index]
        *samples, rest = line.split(";")
        if rest:
            raise _damaged(number, "progress that ends with ';'", rest)
        return [self._values(sample.split(","), number) for sample in samples]

    def _values(self, cells: list[str], number: int) -> dict[str, float]:
        if cells.pop() or len(cells) != len(self.columns):
            raise _damaged(number, f"{len(self.columns)} values", " ".join(cells))
        values = {}
        for name, cell in zip(self.columns, cells, strict=True):
            if name not in self.textual:
                if (value := number_in(cell)) is None:
                    raise _damaged(number, f"a number for {name!r}", cell)
                if abs(value) < 1e300:  # The largest double stands for infinity too.
                    values[name] = value
        return values


@dataclass(frozen=True)
class LoggedPlanner:
    """One planner's part of a log."""

    name: str
    settings: dict[str, str]
    runs: LogTable
    progress: LogTable | None


@dataclass(frozen=True)
class Log:
    """One experiment, on one problem unless we wrote it.

    Attributes:
        library: What wrote it, such as "OMPL" or "MoveIt".
        parameters: The experiment's, such as its number of joints.
        setup: The text that describes the problem.
        hardware: The text that describes the machine.
        statuses: The words for the numbers in the column "status".
    """

    library: str
    version: str
    experiment: str
    parameters: dict[str, str]
    host: str
    started: str
    setup: str
    hardware: str
    time_limit: float
    statuses: list[str]
    planners: list[LoggedPlanner]


def number_in(text: str) -> float | None:
    """Return the number or the truth value that a text is, NaN if it is empty, or else None."""
    try:
        return float(text)
    except ValueError:
        word = text.strip().lower()
        return math.nan if "nan" in word and "(" in word else _WORDS.get(word)  # -nan(ind)


def read_logs(path: files.FilePath) -> list[Log]:
    """Return the logs in a file: one, unless several were joined."""
    lines = _LogLines(files.read(path, MOST_MEGABYTES))
    if not lines.peek():
        raise InputError("is empty, or cut short; save the benchmark again, or leave it out")
    logs = []
    while lines.peek():
        logs.append(_log(lines))
    return logs


def _damaged(number: int, wanted: str, found: str) -> InputError:
    return InputError(
        f"line {number}: expected {wanted}, found {shown(found)}. The log is cut short or "
        "damaged; copy it again, or leave it out"
    )


class _LogLines:
    """A file's lines, without the blanks around them."""

    def __init__(self, content: bytes) -> None:
        text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), "replace")
        self._lines: Iterator[str] = iter(text)
        self._waiting, self.number = "", 0

    def next(self, wanted: str) -> str:
        """Return the next line, even if it is empty."""
        line, self._waiting = self._waiting, ""
        if not line:
            line, self.number = next(self._lines, ""), self.number + 1
        if not line:
            raise InputError(
                f"is cut short: it ends where {wanted} should follow. Copy it again once its "
                "benchmark has saved it, or leave it out"
            )
        return line.strip()

    def peek(self) -> str:
        """Return the next line that is not empty, and leave it to be read; at the end, nothing."""
        while not self._waiting and (line := next(self._lines, "")):
            self._waiting, self.number = line.strip(), self.number + 1
        return self._waiting

    def optional(self, pattern: str) -> re.Match[str] | None:
        """Read the next line if it matches."""
        if found := re.fullmatch(pattern, self.peek(), re.ASCII):
            self._waiting = ""
        return found

    def required(self, pattern: str = ".+", wanted: str = "more") -> re.Match[str]:
        """Read the next line, which has to match."""
        if found := self.optional(pattern):
            return found
        line = self.next(wanted)
        raise _damaged(self.number, wanted, line)

    def count(self, what: str) -> range:
        """Read a line such as "3 runs"."""
        return range(int(self.required(rf"(\d{{1,12}}) {what}", f"'N {what}'")[1]))

    def block(self) -> str:
        """Read the text between ``<<<|`` and ``|>>>``, if there is such."""
        lines = []
        if self.optional(r"<<<\|.*"):
            while not (line := self.next("'|>>>'")).startswith("|>>>"):
                lines += [line] * bool(line)
        return "\n".join(lines)

    def pairs(self, count: range) -> dict[str, str]:
        """Read lines such as "range = 0.5"."""
        found = (self.required("(.+?) =(.*)", "'NAME = VALUE'") for _ in count)
        return {pair[1]: pair[2].strip() for pair in found}


def _log(lines: _LogLines) -> Log:
    version = lines.optional(r"(?!Experiment )(\S+) version ?(.*)")
    while lines.optional(r"Git .*|(?!Experiment )\S+ version .*"):
        pass
    if not (experiment := lines.optional("Experiment (.+)")):
        raise InputError(
            f"is no benchmark log of OMPL's, or is cut short: line {lines.number} has "
            f"{shown(lines.peek())} where 'Experiment NAME' should be. "
            "Give the .log file that Benchmark.saveResultsToFile writes, not its console output "
            "or a database made from it"
        )
    count = lines.optional(r"(\d{1,12}) experiment properties")
    typed = lines.pairs(range(int(count[1]) if count else 0))
    host = lines.required("Running on ?(.*)", "'Running on HOST'")[1]
    started = lines.required("Starting at ?(.*)", "'Starting at DATE'")[1]
    goal = lines.optional("Goal name (.*)")  # MoveIt's, until 2016.
    setup, hardware = lines.block(), lines.block()
    lines.optional(r"\S+ is the random seed")
    text = lines.required(r"(\S+) seconds per run", "'N seconds per run'")[1]
    if not 0 < (limit := number_in(text) or 0) <= _LONGEST_LIMIT:
        raise InputError(f"line {lines.number}: {shown(text)} is no time limit; write one there")
    lines.optional(r"\S+ MB per run")
    lines.optional(r"\S+ runs per planner")
    lines.required(r"\S+ seconds spent to collect the data", "'N seconds spent to collect...'")
    count = lines.optional(r"(\d{1,12}) enum types?")
    enums = [lines.required()[0].split("|") for _ in range(int(count[1]) if count else 0)]
    return Log(
        library=version[1].rstrip("!") if version else "MoveIt" if goal else "OMPL",
        version=version[2] if version else "",
        experiment=experiment[1],
        parameters={_typed(key)[0]: value for key, value in typed.items()}
        | ({"goal": goal[1]} if goal else {}),
        host=host,
        started=started,
        setup=setup,
        hardware=hardware,
        time_limit=limit,
        statuses=next((words for name, *words in enums if name == "status"), []),
        planners=[_planner(lines) for _ in lines.count("planners")],
    )


def _planner(lines: _LogLines) -> LoggedPlanner:
    unnamed = re.fullmatch(r"\d+ common properties", lines.peek())  # Robowflex's default planner.
    name = "unnamed" if unnamed else lines.next("a planner's name")
    settings = lines.pairs(lines.count("common properties"))
    columns = _columns(lines, "properties for each run")
    rows = []
    for _ in lines.count("runs"):
        line = lines.required(wanted="a run")[0]
        rows.append((lines.number, line))
    runs, progress = LogTable(*columns, rows), None
    if lines.peek() not in (".", ""):
        columns = _columns(lines, "progress properties for each run")
        lines.required(f"{len(rows)} runs", f"'{len(rows)} runs'")
        first = lines.number + 1  # A run that ended before the first sample has an empty line.
        progress = LogTable(*columns, [*enumerate((lines.next("progress") for _ in rows), first)])
    lines.required(r"\.", "'.'")
    return LoggedPlanner(name, settings, runs, progress)


def _columns(lines: _LogLines, heading: str) -> tuple[list[str], set[str]]:
    typed = [_typed(lines.required(r".+ \S+", "'NAME TYPE'")[0]) for _ in lines.count(heading)]
    numeric = re.compile("REAL|DOUBLE|FLOAT|INT|BOOL|ENUM", re.IGNORECASE)
    return [name for name, _ in typed], {name for name, kind in typed if not numeric.search(kind)}


def _typed(text: str) -> tuple[str, str]:
    """Split "best cost REAL" into "best_cost" and "REAL"."""
    *words, kind = text.split()
    return "_".join(words) or kind, kind
