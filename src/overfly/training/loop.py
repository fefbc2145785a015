"""The optimiser loop that every stage shares: budgeted, resumable, on one process or many."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast, send_to_device
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from overfly.core.files import atomic_path
from overfly.core.progress import Progress, silent
from overfly.training.schedule import Schedule

log = logging.getLogger(__name__)
_LOG_EVERY_S = 20


@dataclass
class Run:
    """Where and how a stage runs."""

    accelerator: Accelerator
    name: str = "training"
    seed: int = 0
    # Processes that prepare batches; with none, the training process does.
    workers: int = 0
    # Where the state for resuming is kept, if anywhere.
    state_path: Path | None = None
    save_every_s: float = 60
    progress: Progress = silent

    def share(self, batch: int) -> range:
        """This process's rows of the total batch."""
        return range(self.accelerator.process_index, batch, self.accelerator.num_processes)


class _Steps(Dataset[Any]):
    def __init__(self, batch_at: Callable[[int], Any]) -> None:
        self.batch_at = batch_at

    def __getitem__(self, step: int) -> Any:
        return self.batch_at(step)


def optimise(
    module: nn.Module,
    batch_at: Callable[[int], Any],
    schedule: Schedule,
    run: Run,
    rates: dict[str, float] | None = None,
) -> None:
    """Minimise the sum of the named losses that `module(batch)` gives.

    A batch depends on its step alone, so a resumed run sees what an unbroken one does. `rates`
    scales the learning rate of parameters whose name contains a key.
    """
    accelerator = run.accelerator
    optimiser = _optimiser(module.to(accelerator.device), schedule, rates or {})
    step, spent_s = _resume(module, optimiser, run.state_path)
    model = accelerator.prepare_model(module)
    began = time.monotonic() - spent_s
    saved = logged = time.monotonic()
    totals: dict[str, list[Tensor]] = {}
    for batch in _batches(batch_at, step, run):
        now = time.monotonic()
        done = _agreed(schedule.done(step, now - began), accelerator)
        run.progress(run.name, math.floor(min(done, 1) * 1000), 1000)
        if done >= 1:
            break
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate(done) * group["rate"]
        losses = model(send_to_device(batch, accelerator.device, non_blocking=True))
        accelerator.backward(sum(losses.values()))
        for group in optimiser.param_groups:
            nn.utils.clip_grad_norm_(group["params"], schedule.max_gradient)
        optimiser.step()
        optimiser.zero_grad()
        step += 1
        for name, loss in losses.items():
            totals.setdefault(name, []).append(loss.detach())
        if accelerator.is_main_process and now - logged > _LOG_EVERY_S:
            means = " ".join(f"{k} {torch.stack(v).mean():.4f}" for k, v in totals.items())
            log.info("%s: step %d, %.0f%%, %s", run.name, step, 100 * done, means)
            logged, totals = now, {}
        if accelerator.is_main_process and run.state_path and now - saved >= run.save_every_s:
            _save(module, optimiser, run.state_path, step, time.monotonic() - began)
            saved = now
    log.info("%s: %d steps of %d", run.name, step, schedule.batch)
    accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    accelerator.free_memory()


def _batches(batch_at: Callable[[int], Any], first: int, run: Run) -> Iterator[Any]:
    yield from DataLoader(
        _Steps(batch_at),
        batch_size=None,
        sampler=count(first),
        num_workers=run.workers,
        pin_memory=run.accelerator.device.type == "cuda",
    )


def _agreed(done: float, accelerator: Accelerator) -> float:
    """Clocks differ, and all processes must stop at the same step."""
    if accelerator.num_processes == 1:
        return done
    return float(broadcast(torch.tensor(done, dtype=torch.float64, device=accelerator.device)))


def _optimiser(module: nn.Module, schedule: Schedule, rates: dict[str, float]) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in module.named_parameters():
        if parameter.requires_grad:
            rate = next((rate for key, rate in rates.items() if key in name), 1.0)
            decay = schedule.weight_decay if parameter.ndim > 1 else 0.0
            groups.setdefault((rate, decay), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": p, "rate": rate, "weight_decay": decay} for (rate, decay), p in groups.items()],
        betas=(0.9, 0.99),
        fused=True,
    )


def _save(
    module: nn.Module, optimiser: torch.optim.AdamW, path: Path, step: int, spent_s: float
) -> None:
    frozen = {k for k, v in module.named_parameters(remove_duplicate=False) if not v.requires_grad}
    tensors = {f"model/{k}": v for k, v in module.state_dict().items() if k not in frozen}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": moment for name, moment in moments.items()}
    with atomic_path(path) as scratch:
        save_file(
            {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()},
            scratch,
            {"position": json.dumps([step, spent_s])},
        )


def _resume(module: nn.Module, optimiser: torch.optim.AdamW, path: Path | None) -> list[Any]:
    if path is None or not path.exists():
        return [0, 0.0]
    parts: dict[str, dict[str, Tensor]] = {}
    for key, tensor in load_file(path).items():
        owner, name = key.split("/")
        parts.setdefault(owner, {})[name] = tensor
    module.load_state_dict(parts.pop("model"), strict=False)
    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    state = {
        # The fused step reads moments in the memory layout of their parameter.
        int(index): {
            name: torch.empty_like(parameters[int(index)]).copy_(moment) if moment.ndim else moment
            for name, moment in moments.items()
        }
        for index, moments in parts.items()
    }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    with safe_open(path, "pt") as file:
        position: list[Any] = json.loads(file.metadata()["position"])
    log.info("Resuming from step %d", position[0])
    return position
