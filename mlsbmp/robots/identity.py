"""What a model remembers of the robot that it was made for."""

from typing import NamedTuple

from mlsbmp.errors import ModelError


class Identity(NamedTuple):
    """A robot's name, its skeleton's fingerprint and its planned joints.

    Loads, held values, exemptions, and soft or given limits are left out, so one model serves them
    all.
    """

    name: str
    skeleton: str
    joints: list[str]

    def __str__(self) -> str:
        return f"{self.name} #{self.skeleton[:16]} ({', '.join(self.joints)})"

    def require_same(self, other: "Identity", what: str, made: str) -> None:
        """Refuse to use a model of this robot for another, or for other joints.

        Args:
            other: The robot that it is to be used for.
            what: The model, such as "the proxy".
            made: How it came about, such as "fitted to".
        """
        if self.skeleton != other.skeleton:
            difference = f"kinematics or geometry differ from those of {other.name!r}"
            raise ModelError(f"{what} was {made} the robot {self.name!r}, whose {difference}")
        if self.joints != other.joints:
            raise ModelError(f"{what} is for {self.joints}, not for {other.joints}")
