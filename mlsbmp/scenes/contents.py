"""A snapshot of a scene."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from mlsbmp.geometry.shapes import Body

Contacts = frozenset[frozenset[str]]


@dataclass(eq=False, slots=True)
class Contents:
    """What a scene held between two edits. Queries read this, and later edits leave it alone.

    Attributes:
        bodies: The shapes. They keep alive the memory that the rows point to.
        rows: The bytes of each shape's ``Solid`` structure.
        irregular: The indices of the meshes and clouds.
        allowed: The pairs of names that may touch. A name that stands alone may touch anything.
        forbidden: The pairs of names that may not touch, whatever else allows them to.
        taken: Obstacles that a robot has picked up, and that contacts may still refer to.
        prepared: The ``Obstacles`` that were last made from it, which queries share.
        contact_tables: What its contacts mean for each robot, which moving its shapes leaves alone.
    """

    bodies: tuple[Body, ...]
    rows: tuple[bytes, ...]
    irregular: tuple[int, ...]
    allowed: Contacts
    forbidden: Contacts
    taken: tuple[str, ...]
    prepared: Any = field(default=None, repr=False)
    contact_tables: dict[Any, Any] = field(default_factory=dict, repr=False)

    def unprepared(self) -> "Contents":
        """Return a copy for ``prepared`` to refer to. A cycle would keep large clouds in memory."""
        contacts = self.allowed, self.forbidden, self.taken
        return Contents(
            self.bodies, self.rows, self.irregular, *contacts, None, self.contact_tables
        )


def names_in(*contacts: Iterable[frozenset[str]]) -> set[str]:
    """Return every name that some contacts mention."""
    return {name for pairs in contacts for pair in pairs for name in pair}
