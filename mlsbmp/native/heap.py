"""A priority queue for compiled searches. An item may be in it more than once."""

import ctypes

from mlsbmp.native.kernels import inline
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, reserve


class HeapEntry(Struct):
    _fields_ = (("key", F64), ("item", I64))


class Heap(Struct):
    """A binary min-heap of integer items with float keys."""

    _fields_ = (("entries", POINTER(HeapEntry)), ("count", I64), ("capacity", I64))

    @classmethod
    def holding(cls, capacity: int) -> "Heap":
        """Return an empty heap with room for ``capacity`` items."""
        return cls(reserve(HeapEntry, capacity + 1), 0, capacity)

    def doubled(self) -> "Heap":
        """Return a copy with twice the capacity."""
        larger = Heap.holding(2 * self.capacity)
        ctypes.memmove(larger.entries, self.entries, self.count * ctypes.sizeof(HeapEntry))
        larger.count = self.count
        return larger


@inline
def push(heap: Ptr, key: float, item: int) -> None:
    """Add an item. The caller has made sure that there is room."""
    entries, at = heap.entries, heap.count
    heap.count = at + 1
    while at > 0 and entries[(at - 1) >> 1].key > key:
        above = (at - 1) >> 1
        entries[at].key, entries[at].item = entries[above].key, entries[above].item
        at = above
    entries[at].key, entries[at].item = key, item


@inline
def pop(heap: Ptr) -> int:
    """Remove and return the item with the least key."""
    entries, count = heap.entries, heap.count - 1
    top, key, item, at = entries[0].item, entries[count].key, entries[count].item, 0
    heap.count = count
    while 2 * at + 1 < count:
        below = 2 * at + 1
        below += entries[below + 1].key < entries[below].key  # The last entry is still in place.
        if entries[below].key >= key:
            break
        entries[at].key, entries[at].item = entries[below].key, entries[below].item
        at = below
    entries[at].key, entries[at].item = key, item
    return top
