"""What every flight must keep to."""

import math
from dataclasses import dataclass

from overfly.core.errors import InputError

CLEARANCE_M = 15.0
CORRIDOR_M = 10.0
# The corridor as drawn: polygons cut the corners of circles, and files round coordinates.
DRAWN_CORRIDOR_M = CORRIDOR_M + 0.5
CRUISE_M = 80.0
# As in CityNav: a flight that comes this near to a place has reached it.
REACH_M = 20.0
_LARGEST_M = {"ceiling": 3000, "hover": 3000, "range": 50_000, "altitude": 3000}


class Refusal(Exception):
    """There is no flight to give. The message says why, and what would change that."""


@dataclass(frozen=True)
class Limits:
    """Heights are above take-off; the range is the greatest distance from it."""

    ceiling_m: float = 120.0
    hover_m: float = 30.0
    range_m: float = 2000.0

    def __post_init__(self) -> None:
        for name in ("ceiling", "hover", "range"):
            check_metres(name, getattr(self, f"{name}_m"))
        if self.hover_m > self.ceiling_m:
            raise InputError(
                f"The hover ({self.hover_m:g} m) is above the ceiling ({self.ceiling_m:g} m). "
                "Lower the one or raise the other."
            )


def check_metres(name: str, value_m: float) -> None:
    """Refuse a limit or an altitude that cannot be meant."""
    if not (math.isfinite(value_m) and 1 <= value_m <= _LARGEST_M[name]):
        raise InputError(f"The {name} must be from 1 to {_LARGEST_M[name]:,} m, not {value_m:g}.")
