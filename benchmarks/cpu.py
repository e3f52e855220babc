"""Every CPU figure beside its peer: `make bench`."""

import argparse
from itertools import chain
from tempfile import TemporaryDirectory

import torch
import training
from figures import Figure, milliseconds, publish

# The released PoinTr needs CUDA extensions. With pykdtree and fpsample in their place, it took 6300 ms a step and
# 64 ms a shape on a machine where a float32 product of two 2048² matrices took 74 ms. That product carries them over.
POINTR_STEP, POINTR_INFERENCE = 6300 / 74, 64 / 74


def networks(methods, source):
    square = torch.rand(2048, 2048)
    product, peer = milliseconds(lambda: square @ square), "PoinTr, scaled"
    yield Figure("Product of two 2048² matrices", product)
    flags = [f"--data.source={source}", "--data.builtin_shapes=16", "--data.val_cases=2", "--data.batch_size=32"]
    with TemporaryDirectory() as root:
        for method in methods:
            time, _ = training.fit(method, root, "paper", 2, 1, "--trainer.accelerator=cpu", *flags)
            compared = (peer, POINTR_STEP * product, 3) if method in ("p2m2", "pointr") else ()
            yield Figure(f"Paper-sized step, {method}", time, *compared)
            if method in ("pointr", "ppcc"):
                time = training.inference(f"{root}/{method}_chair/version_0", 1)
                compared = (peer, POINTR_INFERENCE * product, 2) if method == "pointr" else ()
                yield Figure(f"Paper-sized inference, {method}", time, *compared)


if __name__ == "__main__":
    import operators
    import preparation

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="builtin", help="the shapes to train on")
    parser.add_argument("--json", default="runs/bench.json")
    parser.add_argument("--only", choices=("operators", "stages", "baselines", "data"), nargs="+")
    args = parser.parse_args()
    wanted = args.only or ("operators", "stages", "baselines", "data")
    methods = (training.STAGES if "stages" in wanted else ("segment",)) + training.BASELINES * ("baselines" in wanted)
    groups = [operators.figures()] * ("operators" in wanted) + [networks(methods, args.source)] * (len(methods) > 1)
    publish(chain(*groups, *[preparation.figures()] * ("data" in wanted)), args.json)
