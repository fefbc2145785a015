"""Other names for the scenes that the bundled weights know."""

from collections.abc import Mapping, Sequence

from overfly.core.words import plural
from overfly.tasks.names import name_words

SCENE_SYNONYMS = {
    "agricultural": "farmland, agriculture, cropland, crops, farm field, agricultural land",
    "farmland": "agricultural, agriculture, cropland, crops, farm field, agricultural land, farm",
    "airplane": "aircraft, plane, aeroplane, parked aircraft, airport",
    "aircraft": "airplane, plane, aeroplane",
    "baseball diamond": "baseball field, ballpark, baseball",
    "beach": "seashore, shoreline, coast, sandy beach, shore",
    "buildings": "city block, office buildings, downtown",
    "chaparral": "shrubland, scrub, scrubland, bushes",
    "commercial area": "commercial, business district, commercial district, downtown",
    "dense residential": "residential, dense housing, housing, houses",
    "medium residential": "residential, suburb, suburban, neighborhood, housing, houses",
    "sparse residential": "residential, rural homes, isolated house, housing, houses",
    "residential": "housing, houses, neighborhood, suburb, suburban",
    "desert": "sand dunes, dunes, arid land",
    "forest": "woodland, woods, trees",
    "freeway": "highway, motorway, expressway, road",
    "golf course": "golf, golf club, fairway",
    "harbor": "harbour, port, marina, dock",
    "industrial area": "industrial, industry, factory, industrial zone, industrial estate",
    "intersection": "crossroads, junction, road junction, crossing",
    "island": "islet, isle, atoll",
    "lake": "pond, reservoir",
    "mobile home park": "trailer park, mobile homes, caravan park",
    "mountain": "hills, mountain range, highlands",
    "overpass": "flyover, interchange, road bridge",
    "parking lot": "car park, parking, parked cars",
    "river": "stream, waterway",
    "runway": "airstrip, landing strip, airfield, airport",
    "storage tanks": "oil tanks, tank farm, fuel depot, tanks",
    "tennis court": "tennis",
    "wetland": "marsh, swamp, bog",
    "ship": "boat, vessel",
    "ships": "boats, vessels",
    "land": "inland, ground, terrain",
    "street": "road, street scene",
}
# Views of whole towns or districts, which may hold any other scene.
WIDE_SCENES = ("rural area", "urban area")
_SETTINGS = {
    "rural, countryside": (
        "rural area, agricultural, farmland, bare land, chaparral, desert, forest, island, lake, "
        "meadow, mountain, river, sparse residential, wetland"
    ),
    "urban, city, town": (
        "urban area, buildings, commercial area, dense residential, medium residential, "
        "residential, industrial area, intersection, mobile home park, overpass, parking lot, "
        "town square"
    ),
}


def label_shares(labels: Sequence[str], scenes: Mapping[str, float]) -> dict[str, float]:
    """The probability of each label that means some of the scenes.

    A scene goes to the label of its own name if there is one, and else to its other names.
    """
    shares: dict[str, float] = {}
    for scene, probability in scenes.items():
        synonyms = set(map(_key, other_names(scene)))
        heirs = [label for label in labels if _key(label) == _key(scene)]
        heirs = heirs or [label for label in labels if _key(label) in synonyms]
        for label in heirs:
            shares[label] = shares.get(label, 0) + probability / len(heirs)
    return shares


def other_names(scene: str) -> list[str]:
    """Synonyms of a scene, and names of wider kinds that it belongs to."""
    wider = (names for names, scenes in _SETTINGS.items() if scene in scenes.split(", "))
    return [
        name for names in (SCENE_SYNONYMS.get(scene), *wider) if names for name in names.split(", ")
    ]


def _key(name: str) -> str:
    return plural("".join(name_words(name)).removesuffix("area").removesuffix("scene"))
