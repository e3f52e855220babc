"""Timing, and figures beside their peers."""

import json
import platform
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from time import perf_counter

import torch


def milliseconds(work, repeats=9):
    """The median of up to ``repeats`` calls; fewer if they take over two seconds in all."""
    # Where there is no GPU, asking takes longer than a small search.
    on_gpu = torch.cuda.is_available()
    times = []
    while len(times) < repeats and sum(times) < 2:
        start = perf_counter()
        work()
        if on_gpu:
            torch.cuda.synchronize()
        times.append(perf_counter() - start)
    return 1e3 * median(times)


def cube_surface(batch, count):
    points = torch.rand(batch, count, 3)
    return points.scatter(2, torch.randint(3, (batch, count, 1)), torch.randint(2, (batch, count, 1)).float())


@dataclass
class Figure:
    """``goal`` is the ratio to the peer that is aimed at."""

    work: str
    ms: float
    peer: str = ""
    peer_ms: float | None = None
    goal: float | None = None
    more: dict = field(default_factory=dict)

    def __str__(self):
        ratio = self.peer_ms and self.peer_ms / self.ms
        compared = f"{self.peer} {self.peer_ms:.4g} | {ratio:.1f}×" if ratio else " | "
        verdict = f"{self.goal:.3g}×{'' if ratio >= self.goal else ', MISSED'}" if self.goal else ""
        return (
            f"| {self.work} | {self.ms:.5g} | {compared} | {verdict} | {json.dumps(self.more) if self.more else ''} |"
        )


def publish(figures, path):
    """Print figures as they come, and keep the JSON whole after each."""
    machine = {"cpu": platform.machine(), "threads": torch.get_num_threads(), "torch": torch.__version__}
    machine |= {"gpu": torch.cuda.get_device_name()} if torch.cuda.is_available() else {}
    print(f"{machine}\n\n| Work | partlab, ms | Peer, ms | Ratio | Goal | |\n|---|---|---|---|---|---|")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    taken = []
    for figure in figures:
        print(figure, flush=True)
        taken.append(asdict(figure))
        Path(path).write_text(json.dumps({"machine": machine, "figures": taken}, indent=2))
