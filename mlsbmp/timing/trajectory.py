"""A timed trajectory, and its files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlsbmp._support import files
from mlsbmp._support.path_file import MAX_MEGABYTES, read_json
from mlsbmp._support.values import LARGEST, names, number, numbers, reals
from mlsbmp._support.yaml_file import items, only, part, parts, text
from mlsbmp.errors import InputError, located, shown
from mlsbmp.protocols import Array
from mlsbmp.verify.matching import column_order

_FIELDS = {"positions": LARGEST, "velocities": LARGEST, "accelerations": LARGEST**2}
"""The fields of a point, each with the largest number that it may hold."""
_NANO = 10**9


def check_suffix(path: files.FilePath) -> str:
    """Return the suffix of a file to save a trajectory in, which has to be .json or .csv."""
    if (suffix := files.as_path(path).suffix.lower()) not in (".json", ".csv"):
        raise InputError(f"{path}: a trajectory is written as .json or .csv")
    return suffix


def _checked_names(given: Any) -> list[str]:
    if isinstance(given, set | frozenset) or not (joints := names(given, "joint_names")):
        raise InputError(f"joint_names must be a list of names, got {shown(given)}")
    if len(set(joints)) < len(joints):
        raise InputError(f"joint_names must name each joint once, got {shown(given)}")
    return joints


class _Names:
    """A descriptor that checks ``joint_names`` when it is set, and gives each reader a copy."""

    def __set__(self, trajectory: object, given: Any) -> None:
        vars(trajectory)["joint_names"] = _checked_names(given)

    def __get__(self, trajectory: object, owner: type) -> list[str]:
        return [] if trajectory is None else list(vars(trajectory)["joint_names"])


def _checked_times(given: Any) -> Array:
    if not len(times := numbers(given, (None,), "times")):
        raise InputError("a trajectory needs at least one point")
    if times[0] < 0:
        raise InputError(f"times count from the start, so none is negative; got {times[0]:g}")
    for k in np.flatnonzero(np.diff(times) < 0.5 / _NANO):
        raise InputError(
            "each point's time must be later than the last, by a nanosecond or more; "
            f"point {k + 1} is at {times[k + 1]:.10g} s, after {times[k]:.10g} s"
        )
    return times


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Joint values at points in time, as in ROS's JointTrajectory.

    ``time_path`` returns one, and ``check`` proves one. It holds read-only copies of its arguments.

    Attributes:
        joint_names: The joint of each of the d columns, each named once.
        times: (n,) increasing seconds from the start.
        positions: (n, d) radians or metres.
        velocities: (n, d) rad/s or m/s; None if they were not given.
        accelerations: (n, d) rad/s² or m/s²; None if they were not given.

    Raises:
        InputError: If the shapes disagree, a number is not finite, or the times do not increase.
    """

    joint_names: list[str]
    times: Array = field(repr=False)
    positions: Array = field(repr=False)
    velocities: Array | None = field(default=None, repr=False)
    accelerations: Array | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        arrays = {"times": _checked_times(self.times)}
        shape = len(arrays["times"]), len(self.joint_names)
        for key, most in _FIELDS.items():
            if (given := getattr(self, key)) is not None or key == "positions":
                arrays[key] = numbers(given, shape, key, most)
        for array in arrays.values():
            array.flags.writeable = False
        vars(self).update(arrays)

    def __reduce__(self) -> tuple:  # Copies of arrays would be writeable again.
        return Trajectory, (self.joint_names, self.times, *(getattr(self, key) for key in _FIELDS))

    @property
    def duration(self) -> float:
        """The time of the last point, in seconds."""
        return float(self.times[-1])

    def at(self, seconds: Any) -> Array:
        """Interpolate the positions: by cubics if there are velocities, and otherwise by lines.

        Args:
            seconds: One time, or an array of times. A time before the first point or after the last
                gives that point.

        Returns:
            The (d,) positions at one time, or (..., d) for an array.
        """
        from scipy import interpolate  # Kept off the start-up.

        if np.isnan(when := reals(seconds, "seconds").clip(self.times[0], self.times[-1])).any():
            raise InputError(f"seconds must be numbers, got {shown(seconds)}")
        if len(self.times) == 1:
            return self.positions[np.zeros(np.shape(when), int)]
        if self.velocities is None:
            return interpolate.make_interp_spline(self.times, self.positions, 1)(when)
        return interpolate.CubicHermiteSpline(self.times, self.positions, self.velocities)(when)

    def state_at(self, seconds: float) -> tuple[Array, Array, Array]:
        """Return the (d,) positions, velocities and accelerations at one time, as ``at`` has them.

        Raises:
            InputError: If the trajectory has no velocities.
        """
        q, v, a, times = self.positions, self.velocities, self.accelerations, self.times
        if v is None:
            raise InputError("the trajectory has no velocities")
        when = min(max(number(seconds, "seconds"), times[0]), times[-1])
        if when == times[k := int(np.searchsorted(times, when, "right")) - 1] and a is not None:
            return q[k].copy(), v[k].copy(), a[k].copy()
        if len(times) == 1:
            return q[0].copy(), v[0].copy(), np.zeros(q.shape[1])
        k = min(k, len(times) - 2)
        span, t = times[k + 1] - times[k], when - times[k]
        mean = (q[k + 1] - q[k]) / span
        push, jerk = (
            (6 * mean - 4 * v[k] - 2 * v[k + 1]) / span,
            (v[k] + v[k + 1] - 2 * mean) * 6 / span**2,
        )
        position = q[k] + t * (v[k] + t * (push / 2 + t * jerk / 6))
        return position, v[k] + t * (push + t * jerk / 2), push + t * jerk

    def ordered(self, joint_names: list[str]) -> "Trajectory":
        """Return the trajectory with its columns in another order.

        Args:
            joint_names: The same joints, in the order that is wanted.

        Raises:
            InputError: If they are not the same joints.
        """
        order = column_order(self.joint_names, _checked_names(joint_names), "the trajectory")
        columns = {key: rows[:, order] for key, rows in self._columns().items()}
        return Trajectory(joint_names, self.times, **columns)

    def _columns(self) -> dict[str, Array]:
        return {key: rows for key in _FIELDS if (rows := getattr(self, key)) is not None}

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of ROS 2's ``trajectory_msgs/JointTrajectory``."""
        columns, points = self._columns(), []
        point: dict[str, list]
        for k, seconds in enumerate(self.times.tolist()):
            point = {key: columns[key][k].tolist() if key in columns else [] for key in _FIELDS}
            when = dict(zip(("sec", "nanosec"), divmod(round(seconds * _NANO), _NANO), strict=True))
            points.append({**point, "effort": [], "time_from_start": when})
        header = {"stamp": {"sec": 0, "nanosec": 0}, "frame_id": ""}
        return {"header": header, "joint_names": self.joint_names, "points": points}

    def save(self, path: files.FilePath) -> None:
        """Write the trajectory to a file.

        Args:
            path: A ``.json`` file gets the fields of ``to_dict``, and ``load`` reads it again. A
                ``.csv`` file gets a row for each point: the time, then the positions, velocities
                and accelerations.

        Raises:
            InputError: If the suffix is another, the JSON would be too large to read again, or the
                file cannot be written.
        """
        if check_suffix(path) == ".json":
            content = (json.dumps(self.to_dict()) + "\n").encode()
            if len(content) > MAX_MEGABYTES * 2**20:
                raise InputError(
                    f"{path}: not written, as more than {MAX_MEGABYTES} MB could not be read "
                    "again; time it with a longer period, or save it as .csv"
                )
            return files.write(path, content)
        ends = {"positions": "", "velocities": "_velocity", "accelerations": "_acceleration"}
        columns = self._columns()
        header = [name + ends[key] for key in columns for name in self.joint_names]
        rows = np.column_stack([self.times, *columns.values()]).tolist()
        return files.write_csv(path, ["time", *header], rows)

    @classmethod
    def load(cls, path: files.FilePath) -> "Trajectory":
        """Read a trajectory from a file.

        Args:
            path: A JSON file with the fields of a JointTrajectory of ROS 1 or 2.

        Raises:
            InputError: If the file cannot be read as one.
        """
        with located(path):
            if not isinstance(content := read_json(path), Mapping) or not parts(content, "points"):
                raise InputError('must be an object with "joint_names" and "points"')
            joints = [text(name, "a joint's name") for name in items(content, "joint_names")]
            times, rows = [], {key: list[Any]() for key in _FIELDS}
            for k, point in enumerate(parts(content, "points")):
                with located(f"point {k}"):
                    only(point, " ".join((*_FIELDS, "effort time_from_start")))
                    times.append(_seconds(point))
                    for key, most in _FIELDS.items():
                        if items(point, key) or key == "positions":
                            rows[key].append(numbers(point.get(key), (len(joints),), key, most))
            if {*map(len, rows.values())} - {0, len(times)}:
                raise InputError("some points have velocities or accelerations, and others none")
            positions, *rates = (np.array(field) if field else None for field in rows.values())
            assert positions is not None
            return cls(joints, np.array(times), positions, *rates)


# Inside the class, the dataclass would take the descriptor for the field's default.
Trajectory.joint_names = _Names()  # type: ignore[assignment]


def _seconds(point: Mapping[str, Any]) -> float:
    only(when := part(point, "time_from_start"), "sec nanosec secs nsecs")
    nanos = numbers(when.get("nanosec", when.get("nsecs", 0)), (), "nanosec", _NANO)
    return number(when.get("sec", when.get("secs", 0)), "sec") + float(nanos) / _NANO
