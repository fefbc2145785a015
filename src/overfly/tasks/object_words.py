"""Words for chosen objects: where they are, how large, and what was left out of the choice."""

import numpy as np

from overfly.core.detections import Detections
from overfly.core.words import listed
from overfly.tasks.ground import Ground
from overfly.tasks.relations import direction_of
from overfly.tasks.selection import Selection

MOST_LISTED = 5


def how_many_words(chosen: Selection) -> str:
    """`3 ships in the north half`, `no ships`."""
    count = len(chosen.objects)
    return f"{f'{count:,}' if count else 'no'} {chosen.noun(count)}"


def size_range(objects: Detections, ground: Ground) -> str:
    """`40 m long`, `12 m to 310 m long`."""
    lengths = ground.sides(objects.xyxy_px)[:, 0]
    if np.isnan(lengths).all():
        return size_range(objects, ground.in_pixels)
    ends = dict.fromkeys(map(ground.say, np.nanpercentile(lengths, [0, 100]).tolist()))
    return f"{' to '.join(ends)} long"


def position(one: Detections, ground: Ground) -> str:
    """`at the top left, pixel 312, 40 (latitude 51.95000, longitude 4.14000)`."""
    (x, y), (lon, lat) = one.centres_px[0], one.lonlat[0]
    on_map = f" (latitude {lat:.6f}, longitude {lon:.6f})" if np.isfinite(lat) else ""
    where = direction_of(one.xyxy_px[0], ground.size_px)
    where = where.replace("upper", "top").replace("lower", "bottom")
    return f"at the {where}, pixel {x:.0f}, {y:.0f}{on_map}"


def particulars(chosen: Selection, ground: Ground) -> list[str]:
    """For each of a few objects, its size and position."""
    return [
        f"{size_range(one, ground)}, {position(one, ground)}"
        + ("" if chosen.distances is None else f", {ground.say(chosen.distances[row])} away")
        for row in range(len(chosen.objects) if len(chosen.objects) <= MOST_LISTED else 0)
        for one in [chosen.objects[row]]
    ]


def caveats(chosen: Selection) -> str:
    """What the reader must know that the choice did not do."""
    parts = []
    if chosen.unapplied:
        quoted = listed(f'"{words}"' for words in chosen.unapplied)
        parts.append(f"I cannot apply {quoted}, so I have left that out.")
    if chosen.tied:
        parts.append("Another one ties with it.")
    return " ".join(parts)
