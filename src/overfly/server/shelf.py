"""What the server remembers between requests: bounded, and forgotten when it lies idle."""

import threading
import time
from collections.abc import Iterable
from typing import Generic, Protocol, TypeVar

from overfly.imagery.scene import Scene
from overfly.server.settings import MB

_MOST_ITEMS = 64
_MEMORY_BYTES = 2000 * MB
# A larger scene is read by window, and holds about this much at most.
_MOST_SCENE_BYTES = 200 * MB


class Item(Protocol):
    """Something that holds open scenes and files."""

    @property
    def share(self) -> float:
        """How much of a shelf it fills, from 0 to 1."""

    def close(self) -> None:
        """Let go of them."""


Kept = TypeVar("Kept", bound=Item)


class Shelf(Generic[Kept]):
    """Items by key, the longest idle first. Safe across threads."""

    def __init__(self, idle_s: float) -> None:
        self.idle_s = idle_s
        self._items: dict[str, tuple[Kept, float]] = {}
        self._lock = threading.RLock()

    def put(self, key: str, item: Kept, evict: bool = False) -> bool:
        """Keep an item, if there is room or `evict` lets the idlest make room. Else close it."""
        with self._lock:
            self.drop(key)
            while self._items and item.share + self._filled > 1:
                if not evict:
                    item.close()
                    return False
                self.drop(next(iter(self._items)))
            self._items[key] = item, time.monotonic()
            return True

    def get(self, key: str) -> Kept | None:
        """An item, which now counts as used."""
        with self._lock:
            if item := self.take(key):
                self._items[key] = item, time.monotonic()
            return item

    def take(self, key: str) -> Kept | None:
        """An item that is the caller's alone until it is put back."""
        with self._lock:
            return self._items.pop(key)[0] if key in self._items else None

    def drop(self, key: str) -> None:
        """Close an item, if it is there."""
        if item := self.take(key):
            item.close()

    def sweep(self) -> None:
        """Close what has lain idle too long."""
        with self._lock:
            for key, (_, used_s) in list(self._items.items()):
                if time.monotonic() - used_s > self.idle_s:
                    self.drop(key)

    @property
    def _filled(self) -> float:
        return sum(item.share for item, _ in self._items.values())


def share_of(scenes: Iterable[Scene], disk_share: float) -> float:
    """The largest of an item's shares: of the places, of memory and of disk."""
    size_bytes = sum(min(4 * s.width_px * s.height_px, _MOST_SCENE_BYTES) for s in scenes)
    return max(1 / _MOST_ITEMS, size_bytes / _MEMORY_BYTES, disk_share)
