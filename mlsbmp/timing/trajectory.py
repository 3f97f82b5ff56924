"""A timed trajectory, and its files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mlsbmp import files
from mlsbmp.errors import InputError, located
from mlsbmp.path_file import MAX_MEGABYTES, read_json
from mlsbmp.protocols import Array
from mlsbmp.values import number, numbers
from mlsbmp.yaml_file import items, only, part, parts, text

_FIELDS = ("positions", "velocities", "accelerations")
_NANO = 10**9


def check_suffix(path: files.FilePath) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".json", ".csv"):
        raise InputError(f"{path}: a trajectory is written as .json or .csv")
    return suffix


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Points in time, as in ROS's JointTrajectory.

    Attributes:
        joint_names: The columns.
        times: (n,) seconds from the start.
        positions: (n, d) radians or metres.
        velocities: The same in a second; None only if a file had none.
        accelerations: Likewise.
    """

    joint_names: list[str]
    times: Array = field(repr=False)
    positions: Array = field(repr=False)
    velocities: Array | None = field(default=None, repr=False)
    accelerations: Array | None = field(default=None, repr=False)

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    def at(self, seconds: Any) -> Array:
        """Return the positions at some times, on the cubic through the points and velocities."""
        from scipy import interpolate  # Kept off the start-up.

        when = np.clip(seconds, self.times[0], self.times[-1])
        if len(self.times) == 1:
            return self.positions[np.zeros(np.shape(when), int)]
        if self.velocities is None:
            return interpolate.make_interp_spline(self.times, self.positions, 1)(when)
        return interpolate.CubicHermiteSpline(self.times, self.positions, self.velocities)(when)

    def ordered(self, joint_names: list[str]) -> "Trajectory":
        """Return it with its columns in another order."""
        if sorted(joint_names) != sorted(self.joint_names):
            raise InputError(f"the trajectory is for {self.joint_names}, not for {joint_names}")
        order = [self.joint_names.index(name) for name in joint_names]
        columns = {key: np.take(own, order, axis=1) for key, own in self._columns().items()}
        return Trajectory(joint_names, self.times, **columns)

    def _columns(self) -> dict[str, Array]:
        return {key: own for key in _FIELDS if (own := getattr(self, key)) is not None}

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of ROS 2's ``trajectory_msgs/JointTrajectory``."""
        columns, points = self._columns(), []
        for k, seconds in enumerate(self.times.tolist()):
            point: dict[str, list] = {
                key: columns[key][k].tolist() if key in columns else [] for key in _FIELDS
            }
            when = dict(zip(("sec", "nanosec"), divmod(round(seconds * _NANO), _NANO), strict=True))
            points.append({**point, "effort": [], "time_from_start": when})
        header = {"stamp": {"sec": 0, "nanosec": 0}, "frame_id": ""}
        return {"header": header, "joint_names": self.joint_names, "points": points}

    def save(self, path: files.FilePath) -> None:
        """Write that as .json; or as .csv the time, then positions, velocities, accelerations."""
        if check_suffix(path) == ".json":
            content = (json.dumps(self.to_dict()) + "\n").encode()
            if len(content) > MAX_MEGABYTES * 2**20:
                raise InputError(
                    f"{path}: not written, as more than {MAX_MEGABYTES} MB could not be read "
                    "again; time it with a longer period, or save it as .csv"
                )
            return files.write(path, content)
        ends, columns = (
            dict(zip(_FIELDS, ("", "_velocity", "_acceleration"), strict=True)),
            self._columns(),
        )
        names = [name + ends[key] for key in columns for name in self.joint_names]
        rows = np.column_stack([self.times, *columns.values()]).tolist()
        return files.write_csv(path, ["time", *names], rows)

    @classmethod
    def load(cls, path: files.FilePath) -> "Trajectory":
        """Read a JointTrajectory of ROS 1 or 2 from JSON."""
        with located(path):
            if not isinstance(content := read_json(path), Mapping) or not parts(content, "points"):
                raise InputError('must be an object with "joint_names" and "points"')
            names = [text(name, "a joint's name") for name in items(content, "joint_names")]
            times, rows = [], {key: list[Any]() for key in _FIELDS}
            for k, point in enumerate(parts(content, "points")):
                with located(f"point {k}"):
                    only(point, " ".join((*_FIELDS, "effort time_from_start")))
                    times.append(_seconds(point))
                    for key, own in rows.items():
                        if items(point, key) or key == "positions":
                            own.append(numbers(point.get(key), (len(names),), key))
            if {len(own) for own in rows.values()} - {0, len(times)}:
                raise InputError("some points have velocities or accelerations, and others none")
            if not (np.diff(times) > 0).all():
                raise InputError("each point's time_from_start must be later than the last")
            positions, *rates = (np.array(own) if own else None for own in rows.values())
            assert positions is not None
            return cls(names, np.array(times), positions, *rates)


def _seconds(point: Mapping[str, Any]) -> float:
    only(when := part(point, "time_from_start"), "sec nanosec secs nsecs")
    nanos = numbers(when.get("nanosec", when.get("nsecs", 0)), (), "nanosec", _NANO)
    return number(when.get("sec", when.get("secs", 0)), "sec") + float(nanos) / _NANO
