"""Training steps through `partlab fit`, with sampling and logging, and the networks' inference."""

from functools import partial
from pathlib import Path
from time import perf_counter

import torch
import yaml
from figures import cube_surface, milliseconds
from lightning import Callback
from transformers import BertConfig, BertModel, BertTokenizer

import partlab
from partlab.cli import main
from partlab.inference.model_file import read_record
from partlab.inference.precision import fast_layers
from partlab.nets import Observation
from partlab.ops.replay import Replay

STAGES = ("segment", "pretrain", "p2m2", "pointr", "ppcc", "partflow", "surface")
BASELINES = ("pcn", "foldingnet", "topnet", "snowflake", "pmpnet", "knn", "adapointr")
OWN_TRAINING = ("pfnet", "pcl2pcl", "mpc", "usspa_scans", "shapeinversion_scans", "optde_scans")
MARKS = {}


class Clock(Callback):
    """Times from the end of the warm-up steps to the end of training, which includes validation."""

    def __init__(self, warm_up: int):
        self.warm_up = warm_up

    def mark(self, name):
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        MARKS[name] = perf_counter()

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        if index + 1 == self.warm_up:
            self.mark("warm")
        if trainer.is_last_batch:
            self.mark("trained")

    def on_train_end(self, *_):
        self.mark("validated")


def random_bert(folder):
    """BERT base's size without its download: weights make no difference to the time."""
    if not folder.exists():
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "back", "seat", "legs", "armrests"]
        BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(folder)
        BertModel(BertConfig()).save_pretrained(folder)
    return folder


def upstream(method):
    """The methods that one builds on, by their roles."""
    recipe = yaml.safe_load(Path(__file__).parents[1].joinpath(f"experiments/{method}.yaml").read_bytes())
    return {role: name.removesuffix("_furniture") for role, name in recipe.get("upstream", {}).items()}


def with_upstream(methods):
    return list(dict.fromkeys(needed for method in methods for needed in (*upstream(method).values(), method)))


def fit(method, root, size, steps, warm_up, *flags):
    """Milliseconds a step, and what else the run measured. Upstream stages must be in ``root`` already."""
    root, name = Path(root), f"{method}_chair"
    given = [flag for flag in flags if flag.startswith("--upstream.")]
    arguments = [
        *("fit", f"--config=experiments/{name}.yaml", f"--size={size}", f"--trainer.default_root_dir={root}"),
        *(f"--upstream.{role}={root}/{stage}_chair/version_0" for role, stage in upstream(method).items() if not given),
        *(f"--data.steps_per_epoch={warm_up + steps}", "--trainer.max_epochs=1", "--trainer.check_val_every_n_epoch=1"),
        *(*flags, f"--trainer.callbacks+={{class_path: training.Clock, init_args: {{warm_up: {warm_up}}}}}"),
        "--trainer.enable_progress_bar=false",
    ]
    if method == "ppcc" or method.endswith("_scans"):
        # A scan is posed when it is first drawn. These are few, so that the warm-up poses them all.
        arguments.append("--data.scans={path: builtin, simulate: true}")
    if method == "knn":
        arguments.append("--model.network.dims={bank: 64}")
    if size == "paper" and method == "pretrain":
        arguments.append(f"--model.text_encoder={random_bert(root / 'bert')}")
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    if main(arguments):
        raise SystemExit(f"partlab {' '.join(arguments)} failed")
    more = {"validating and saving, s": round(MARKS["validated"] - MARKS["trained"], 1)}
    if torch.cuda.is_available():
        more["peak GiB"] = round(torch.cuda.max_memory_allocated() / 2**30, 2)
    return 1e3 * (MARKS["trained"] - MARKS["warm"]) / steps, more


def validation(run):
    return read_record(run)["about"]["validation"]


@torch.no_grad()
def inference(run, batch, device="cpu", replay=False):
    """Milliseconds for the network alone, as the peers were timed, in the precision that `complete` uses."""
    model = partlab.load(run, device)
    network = model.pipeline.network
    points = cube_surface(batch, network.dims.input_points).to(device)

    def forward(points, labels):
        with fast_layers(points.device, network):
            return network(Observation(points, labels)).points

    call = partial(Replay(forward) if replay else forward, points, (points[..., 1] * 3.9).long())
    call()
    return milliseconds(call, 21)
