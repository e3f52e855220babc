"""Check and time the whole GPU path in under eight minutes, with no download: `make bench-gpu`.

The peers' figures are those of the authors' released code on one H100, in float32 at batch 32.
"""

import argparse
import multiprocessing
import sys
from functools import partial
from tempfile import TemporaryDirectory

# Each step of PoinTr's stands in for P2M2-Net's, which was never released.
STEPS = {"p2m2": (84, 10), "pointr": (84, 10), "ppcc": (599, 20)}
INFERENCE = {("pointr", 1): (15.4, 3), ("pointr", 32): (18.2, 5), ("ppcc", 1): (10.1, 3), ("ppcc", 32): (59.2, 5)}
MONITORED = {"segment": "quality", "pretrain": "retrieval_accuracy", "ppcc": "cd_l1_half", "surface": "unseen_f"}
SECONDS, SCORE_TOLERANCE = 470, 0.15


def beside(work, time, peer=None, target=None, **more):
    from figures import Figure

    return Figure(work, time, "on an H100" * bool(peer), peer, peer and peer / target, more)


def operators(device, batch, shrink):
    import torch
    from figures import cube_surface, milliseconds

    from partlab import ops

    def with_backward(a, b):
        return torch.autograd.grad(ops.chamfer(a := a.detach().requires_grad_(), b).sum(), a)[0]

    def farthest(a, _):
        chosen = ops.gather(a, ops.farthest_points(a, a.shape[1] // 4))
        return ops.nearest_distances(a, chosen).amax(1)

    for work, count, call, peer, target in (
        ("Chamfer forward and backward", 2048, with_backward, 0.32, 0.16),
        ("Chamfer", 16384, ops.chamfer, 6.8, 3.4),
        ("16 neighbours", 2048, lambda a, b: ops.knn(a, b, 16)[0], 0.48, 0.24),
        ("Farthest quarter", 2048, farthest, 0.5, 0.2),
        ("Farthest quarter", 8192, farthest, 3.7, 1.5),
        ("EMD", 2048, ops.emd, 554, 200),
    ):
        clouds = [cube_surface(batch, count // shrink) for _ in range(2)]
        expected, moved = call(*clouds), [cloud.to(device) for cloud in clouds]
        # A near tie may fall either way.
        assert torch.isclose(call(*moved).cpu(), expected, 0.02, 1e-7).float().mean() > 0.95, (
            f"{work} differs from the CPU's"
        )
        timed = (
            partial(ops.farthest_points, moved[0], count // shrink // 4) if call is farthest else partial(call, *moved)
        )
        yield beside(f"{work}, {batch} × {count // shrink:,}", milliseconds(timed, 21), peer, target)


def networks(root, args):
    import training

    flags = [f"--trainer.accelerator={args.device}", f"--data.source={args.source}", "--data.builtin_shapes=256"]
    flags += ["--data.val_cases=64", f"--data.batch_size={args.batch}"]

    def step(method, kind, steps=args.steps):
        time, more = training.fit(method, root, args.size, steps, 5, *flags, f"--step={kind}")
        return beside(f"Step, {method}, {kind}", time, *STEPS.get(method, ()), **more)

    for method in training.STAGES:
        yield step(method, "plain")
        figure, metric = step(method, "captured"), MONITORED.get(method, "part_cd_l2")
        plain, captured = (training.validation(f"{root}/{method}_chair/version_{n}")[metric] for n in range(2))
        agreement = "agree" if abs(captured - plain) <= SCORE_TOLERANCE * abs(plain) else "DIFFER"
        figure.more[metric] = f"{agreement}: {captured:.4g} captured, {plain:.4g} plain"
        yield figure
    for (method, batch), goals in INFERENCE.items():
        for replay in (False, True):
            time = training.inference(f"{root}/{method}_chair/version_0", batch, args.device, replay)
            yield beside(f"Inference, {method}, {batch} shapes{', replayed' * replay}", time, *goals)
    for method in training.BASELINES:
        yield step(method, "captured", args.steps // 5 + 1)
    for method in training.with_upstream(training.OWN_TRAINING):
        if method not in training.STAGES:
            yield step(method, "plain", args.steps // 10 + 1)
    for method in args.compiled:
        yield step(method, "compiled")


def measure(root, args):
    from itertools import chain

    from figures import publish

    publish(
        chain(operators(args.device, args.batch, 1 if args.size == "paper" else 16), networks(root, args)), args.json
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="builtin", help="the shapes to train on")
    parser.add_argument("--json", default="runs/bench_gpu.json")
    parser.add_argument("--compiled", nargs="*", default=["p2m2", "ppcc"], help="what to compile, if time is left")
    parser.add_argument("--rehearse", action="store_true", help="run it all at smoke size on the CPU")
    args = parser.parse_args()
    args.device, args.size, args.batch, args.steps = (
        ("cpu", "smoke", 4, 5) if args.rehearse else ("cuda", "paper", 32, 100)
    )
    with TemporaryDirectory() as folder:
        (worker := multiprocessing.get_context("spawn").Process(target=measure, args=(folder, args))).start()
        worker.join(SECONDS)
        if worker.is_alive():
            worker.kill()
            print(f"Stopped after {SECONDS} s. The figures so far are in {args.json}.")
        sys.exit(worker.exitcode or 0)
