"""What a file's metadata, and the name that its provider gave it, say of its modality."""

import re

from overfly.core.modality import Modality
from overfly.imagery.bands import Bands
from overfly.imagery.raster import Header

# Words are whole between any marks, underscores included.
_WORDS: dict[Modality, str] = {
    "sar": r"sentinel.?1[a-d]?|s1[a-d]_(?:iw|ew|sm|s\d|wv)|iceye|capella|umbra|terrasar|tandem.x"
    r"|radarsat|cosmo.?skymed|palsar|nisar|saocom|synthetic.aperture|backscatter"
    r"|(?:sigma|gamma|beta).?(?:0|naught|nought)",
    "ir": r"thermal|lwir|mwir|swir ?\d?|infraredcamera|st_b(?:6|10)"
    r"|(?:surface|brightness).temperature",
    "opt": r"panchromatic|sentinel.?2[a-d]?|worldview|geoeye|quickbird|pleiades|skysat|planetscope",
}
_BAND_WORDS: dict[Modality, str] = {
    "sar": "vv|vh|hh|hv",
    "ir": "temperature|lst|tirs?|kelvin|celsius",
    "opt": "pan|red|green|blue|nir",
}
# Only providers' own names count: to a drone pilot, "sar" is search and rescue.
_FILE_NAMES: dict[Modality, str] = {
    "sar": r"s1[a-d][_-]+(?:iw|ew|sm|s\d|wv)|iceye_|capella_c\d|.*_umbra-\d|iw-[vh]{2}\.",
    "ir": r"l[cot]0[89]_.*_b1[01]\.|l[te]0[457]_.*_b6[._]|.*_st_b(?:6|10)\.|dji_.*_(?:t|thrm)\.",
    "opt": r"l[ceo]0[789]_.*_b8\.|t\d\d[a-z]{3}_\d{8}t\d{6}_(?:b0[1-8]|tci)",
}
# Fields that describe the sensor. Others, such as a processing history, may name anything.
_SENSOR_FIELD = re.compile(
    r"^(?!exif).*description|software|mission|platform|satellite|sensor|instrument|isorce"
    r"|imagesource|bandname|long_name|^scenes$",
    re.IGNORECASE,
)
_NITF_CATEGORIES: dict[str, Modality] = {
    "SAR": "sar",
    "SARIQ": "sar",
    "IR": "ir",
    "TI": "ir",
    "FL": "ir",
}
_THERMAL_MAKERS = re.compile("dji|flir|autel|workswell|hikmicro|infiray", re.IGNORECASE)
_THERMAL_FRAMES_PX = {(640, 512), (1280, 1024), (336, 256), (320, 256), (160, 120), (384, 288)}


def from_metadata(header: Header, bands: Bands) -> tuple[Modality, str] | None:
    """A modality and what showed it; None if the file says nothing, or contradicts itself."""
    tags = header.tags
    if header.dtype.kind == "c":
        return "sar", "from its complex values"
    if category := _NITF_CATEGORIES.get(tags.get("NITF_ICAT", "").strip()):
        return category, "from its NITF category"
    band = header.band_names[bands.indexes[0] - 1] if header.band_names else ""
    band_words = {m: f"{_WORDS[m]}|{words}" for m, words in _BAND_WORDS.items()}
    # Infrared bands shown as red, green and blue are an optical false-colour picture.
    if (found := _only(band_words, band)) and (found != "ir" or len(bands.indexes) == 1):
        return found, "from its band names"
    if re.fullmatch(
        r"k|kelvin|(?:°|deg(?:rees?)?[ _]?)?c(?:elsius)?", tags.get("UNITS", "").lower()
    ):
        return "ir", "from its units"
    if found := _only(
        _WORDS, " ".join(v[:2000] for k, v in tags.items() if _SENSOR_FIELD.search(k))
    ):
        return found, "from its metadata"
    frame_px = (header.width_px, header.height_px)
    if _THERMAL_MAKERS.match(tags.get("EXIF_Make", "")) and frame_px in _THERMAL_FRAMES_PX:
        return "ir", "from its camera"
    for modality, pattern in _FILE_NAMES.items():
        if re.match(pattern, header.name.lower()):
            return modality, "from its product name"
    return None


def says_decibels(header: Header, bands: Bands) -> bool:
    """Whether the band's name or unit is dB."""
    band = header.band_names[bands.indexes[0] - 1] if header.band_names else ""
    return _has_word("db|decibels?", f"{band} {header.tags.get('UNITS', '')}")


def _only(words: dict[Modality, str], text: str) -> Modality | None:
    found = [m for m, pattern in words.items() if text and _has_word(pattern, text)]
    return found[0] if len(found) == 1 else None


def _has_word(pattern: str, text: str) -> bool:
    return bool(re.search(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", text.lower()))
