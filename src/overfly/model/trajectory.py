"""The paper's trajectory decoder (algorithm 1): a GRU that adds one offset per step to a pose."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 256
MSE_WEIGHT = 5.0


class TrajectoryDecoder(nn.Module):
    """Poses from the `<trajectory>` token's hidden state, in the units of `dialect.flights`."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.latent = nn.Linear(hidden_size, WIDTH)
        self.visual = nn.Linear(hidden_size, WIDTH)
        self.goal = nn.Linear(3, WIDTH)
        self.point = nn.Linear(6, WIDTH)
        self.cell = nn.GRUCell(4 * WIDTH, WIDTH)
        self.offset = nn.Linear(WIDTH, 6)
        # Coordinates reach 10, which would saturate the gates at the usual scale. The picture
        # starts with no say, so that the decoder does not begin by learning images by heart.
        nn.init.normal_(self.goal.weight, std=0.1)
        nn.init.normal_(self.point.weight, std=0.1)
        nn.init.zeros_(self.visual.weight)

    def forward(
        self, hidden: Tensor, visual: Tensor, goal: Tensor, previous: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One step: the next pose (b, 6) and the next memory (b, WIDTH).

        `hidden` is the token's last hidden state and `visual` the mean token of the global view,
        both (b, hidden_size). `memory` is the GRU's state less its initial one: zeros at first.
        """
        initial = self.latent(_unit_length(hidden))
        features = [
            initial,
            self.visual(_unit_length(visual)),
            self.goal(goal),
            self.point(previous),
        ]
        state = self.cell(torch.cat(features, dim=-1), initial + memory)
        return previous + self.offset(state), state - initial

    def roll_out(
        self, hidden: Tensor, visual: Tensor, start: Tensor, goal: Tensor, steps: int
    ) -> Tensor:
        """The (b, steps, 6) poses after `start`, each computed from the decoder's own last."""
        # Half precision cannot hold a metre in two kilometres.
        with torch.autocast(hidden.device.type, enabled=False):
            pose, memory = start.float(), hidden.new_zeros(len(hidden), WIDTH, dtype=torch.float32)
            poses = []
            for _ in range(steps):
                pose, memory = self(hidden.float(), visual.float(), goal.float(), pose, memory)
                poses.append(pose)
        return torch.stack(poses, dim=1)

    def loss(
        self, hidden: Tensor, visual: Tensor, start: Tensor, goal: Tensor, poses: Tensor
    ) -> Tensor:
        """Mean squared error against (b, steps, 6) poses, which training weighs by MSE_WEIGHT."""
        flown = self.roll_out(hidden, visual, start, goal, poses.shape[1])
        return functional.mse_loss(flown, poses.float())


def _unit_length(features: Tensor) -> Tensor:
    """Backbones differ a hundredfold in the size of their activations."""
    return functional.normalize(features, dim=-1) * 8
