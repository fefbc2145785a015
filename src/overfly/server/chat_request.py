"""OpenAI's chat request, reduced to what the user said and showed."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import unquote

from pydantic import BaseModel, BeforeValidator, Field

from overfly.core.errors import InputError
from overfly.core.modality import MODALITIES, Modality
from overfly.server.settings import MAX_IMAGES

MODEL = "overfly"
PAPER_MODEL = f"{MODEL}-paper"
# For clients that cannot send a field of their own, the model's name gives the modality.
MODALITY_MODELS = {f"{MODEL}-{modality}": modality for modality in MODALITIES}


class Picture(NamedTuple):
    """An image that came inline."""

    content: bytes
    digest: str


class Turn(NamedTuple):
    """One message of the user's."""

    text: str
    pictures: list[Picture]


def _as_url(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


def _as_parts(value: Any) -> Any:
    return [{"type": "text", "text": value or ""}] if isinstance(value, str | None) else value


class ImageUrl(BaseModel):
    """Only a data URL: the server fetches nothing."""

    url: str = Field(examples=["data:image/tiff;base64,SUkqAAgAAAA..."])


class Part(BaseModel):
    """Text, or an image."""

    type: str
    text: str = ""
    image_url: Annotated[ImageUrl | None, BeforeValidator(_as_url)] = None


class Message(BaseModel):
    """Only the user's messages are read."""

    role: str
    content: Annotated[list[Part], BeforeValidator(_as_parts, str | list[Part] | None)] = []

    def as_turn(self) -> Turn:
        """Its words and its images."""
        for part in self.content:
            if part.type != "text" and not (part.type == "image_url" and part.image_url):
                raise InputError(
                    f"Cannot read a part of type {part.type[:40]!r}. "
                    "Send `text`, or `image_url` with a data URL."
                )
        text = "\n".join(part.text for part in self.content).strip()
        return Turn(text, [_decode(part.image_url.url) for part in self.content if part.image_url])


class StreamOptions(BaseModel):
    """With `include_usage`, one more chunk comes before the end."""

    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """Fields that are not listed are ignored. Decoding is always greedy."""

    model: str = MODEL
    messages: list[Message] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_completion_tokens: int | None = Field(None, ge=1)
    max_tokens: int | None = Field(None, ge=1)
    n: Literal[1] | None = None
    modality: Modality | None = Field(None, description="If it is not recognised.")

    @property
    def given_modality(self) -> Modality | None:
        """From the field, or else from the model's name."""
        return self.modality or MODALITY_MODELS.get(self.model)

    def turns(self) -> list[Turn]:
        """The user's messages. The last is the one to answer."""
        turns = [message.as_turn() for message in self.messages if message.role == "user"]
        if not turns:
            raise InputError("There is nothing to answer. Send a message with the role `user`.")
        count = len({picture.digest for turn in turns for picture in turn.pictures})
        if count > MAX_IMAGES:
            raise InputError(f"A chat holds {MAX_IMAGES} images, not {count:,}. Start another.")
        return turns

    def key(self, turns: Sequence[Turn]) -> str:
        """Equal only for the same words about the same images, which have the same answers."""
        said = [(turn.text, [picture.digest for picture in turn.pictures]) for turn in turns]
        return hashlib.sha256(ascii((self.model, self.modality, said)).encode()).hexdigest()


def _decode(url: str) -> Picture:
    head, _, data = url.partition(",")
    if not (head.lower().startswith("data:") and head.lower().endswith(";base64")):
        raise InputError(
            "Overfly fetches no URL and opens no path. Send the image itself, as "
            "data:image/tiff;base64,... or the like."
        )
    try:
        content = base64.b64decode(unquote(data) + "==")
    except ValueError as error:
        raise InputError("The image's data URL is not valid base64. Encode it again.") from error
    return Picture(content, hashlib.sha256(content).hexdigest())
