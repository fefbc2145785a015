"""A stage's budget, and the learning rate along it."""

import math
from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from overfly.core.config import Strict


class Schedule(Strict):
    """Linear warm-up, then cosine decay, over whichever budget runs out first."""

    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    epochs: PositiveFloat | None = None
    # Over all processes together.
    batch: PositiveInt
    lr: PositiveFloat
    warmup_lr: NonNegativeFloat = 1e-6
    min_lr: NonNegativeFloat = 0
    warmup: float = Field(0.03, ge=0, lt=1)
    weight_decay: NonNegativeFloat = 0.05
    max_gradient: PositiveFloat = 1

    @model_validator(mode="after")
    def _has_budget(self) -> Self:
        if not (self.steps or self.minutes or self.epochs):
            raise ValueError("give steps, minutes or epochs")
        return self

    def over(self, examples: int) -> Self:
        """The same schedule, with its epochs turned into steps."""
        if self.epochs is None:
            return self
        steps = math.ceil(self.epochs * examples / self.batch)
        return self.model_copy(update={"steps": min(steps, self.steps or steps)})

    def done(self, step: int, spent_s: float) -> float:
        """The share of the budget that is used."""
        return max(step / (self.steps or math.inf), spent_s / 60 / (self.minutes or math.inf))

    def rate(self, done: float) -> float:
        """The learning rate at a share of the budget."""
        if done < self.warmup:
            return self.warmup_lr + (self.lr - self.warmup_lr) * done / self.warmup
        decayed = (done - self.warmup) / (1 - self.warmup)
        return self.min_lr + (self.lr - self.min_lr) * (1 + math.cos(math.pi * decayed)) / 2
