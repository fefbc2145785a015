"""Ask optical, SAR and infrared images in plain words."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from overfly.agent import Agent
    from overfly.conversation import Conversation
    from overfly.core.answer import Answer
    from overfly.core.detections import Detections
    from overfly.core.errors import InputError, OverflyError, SetupError
    from overfly.core.pose import Pose
    from overfly.imagery.scene import Scene
    from overfly.inference.area import Area

__all__ = [
    "Agent",
    "Answer",
    "Area",
    "Conversation",
    "Detections",
    "InputError",
    "OverflyError",
    "Pose",
    "Scene",
    "SetupError",
]

_HOMES = {
    "Agent": "agent",
    "Answer": "core.answer",
    "Area": "inference.area",
    "Conversation": "conversation",
    "Detections": "core.detections",
    "Pose": "core.pose",
    "Scene": "imagery.scene",
} | dict.fromkeys(["InputError", "OverflyError", "SetupError"], "core.errors")


def __getattr__(name: str) -> Any:
    """Import each public name when it is first used, so that commands start fast."""
    if name not in _HOMES:
        raise AttributeError(f"module 'overfly' has no attribute {name!r}")
    return getattr(import_module(f"overfly.{_HOMES[name]}"), name)
