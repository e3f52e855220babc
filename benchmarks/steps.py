"""Paper-sized training steps on the CPU: their time, their share of the machine's matrix rate, and a profile."""

from contextlib import AbstractContextManager, ExitStack
from tempfile import TemporaryDirectory
from time import perf_counter

import torch
import training
from figures import Figure, milliseconds
from lightning import Callback
from torch.utils import flop_counter

from partlab.inference.precision import has_bf16

aten = torch.ops.aten
# torch counts attention only on GPUs.
ATTENTION = {
    aten._scaled_dot_product_flash_attention_for_cpu: lambda *x, **_: flop_counter.sdpa_flop_count(*x[:3]),
    aten._scaled_dot_product_flash_attention_for_cpu_backward: lambda *x, **_: flop_counter.sdpa_backward_flop_count(
        *x[:4]
    ),
}
PRODUCTS = ("aten::mm", "aten::bmm", "aten::addmm", "aten::baddbmm", "convolution", "flash_attention")
WARM_UP, STEPS = 3, 5
# About as many weights, and cells at its finest level, as the trial network that the speed target names.
TRIAL_SURFACE = (
    "{input_points: 2048, grid: 48, fine_width: 16, middle_width: 48, middle_layers: 1, coarse_width: 96, layers: 2, "
    "decoder_width: 32, anchors: 32, recogniser_width: 64, recogniser_layers: 2}"
)
FOUND = {}


class NoModules(AbstractContextManager):
    """torch's own tracker of modules breaks a gradient penalty's ``autograd.grad``."""

    parents = ("Global",)

    def __exit__(self, *_):
        pass


class Inspector(Callback):
    """Counts the first step's arithmetic and profiles the third. Neither is timed."""

    def on_train_batch_start(self, trainer, module, batch, index):
        self.running = ExitStack()
        if index == 0:
            self.counter = flop_counter.FlopCounterMode(display=False, custom_mapping=ATTENTION)
            self.counter.mod_tracker = NoModules()
            self.running.enter_context(self.counter)
        if index == WARM_UP - 1:
            self.profile = self.running.enter_context(torch.profiler.profile())
        self.start = perf_counter()

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        microseconds = 1e6 * (perf_counter() - self.start)
        self.running.close()
        if index == WARM_UP - 1:
            events = [event for event in self.profile.key_averages() if event.key.startswith("aten::")]
            products = sum(event.self_cpu_time_total for event in events if any(key in event.key for key in PRODUCTS))
            in_torch = sum(event.self_cpu_time_total for event in events)
            FOUND["flop"] = self.counter.get_total_flops()
            FOUND["products"], FOUND["other torch"] = products / microseconds, (in_torch - products) / microseconds
            FOUND["operators and Python"] = 1 - in_torch / microseconds


def paper_steps(methods, source):
    precision = torch.bfloat16 if has_bf16("cpu") else torch.float32
    square = torch.rand(2048, 2048, dtype=precision)
    product = min(milliseconds(lambda: square @ square, 1) for _ in range(50))
    rate = 2 * 2048**3 / product
    yield Figure(f"Fastest product of two 2048² matrices, {precision}", product, more={"GFLOP/s": round(rate / 1e6)})
    flags = [f"--data.source={source}", "--data.builtin_shapes=16", "--data.val_cases=1", "--data.batch_size=32"]
    flags += ["--trainer.accelerator=cpu", "--trainer.callbacks=steps.Inspector"]
    with TemporaryDirectory() as root:
        for method in training.with_upstream(methods):
            time, _ = training.fit(method, root, "paper", STEPS, WARM_UP, *flags)
            flop = FOUND.pop("flop")
            shares = {"of the rate": flop / time / rate} | FOUND
            more = {"GFLOP": round(flop / 1e9)} | {name: f"{share:.0%}" for name, share in shares.items()}
            yield Figure(f"Step, {method}", time, more=more)
            if method in ("pointr", "ppcc"):
                yield Figure(f"One shape, {method}", training.inference(f"{root}/{method}_chair/version_0", 1))


def small_surface_steps():
    flags = ["--data.builtin_shapes=64", "--data.val_cases=1", "--data.batch_size=32", "--upstream.segmenter=null"]
    for name, dims in (("small", "{}"), ("0.9M weights", TRIAL_SURFACE)):
        with TemporaryDirectory() as root:
            time, _ = training.fit("surface", root, "small", 20, 3, *flags, f"--model.network.dims={dims}")
            yield Figure(f"Step, surface, {name}", time, more={"scans a second": round(32e3 / time)})
