"""Reading a checkpoint as plain data, in any format that partlab has written."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from partlab.digests import weights_digest
from partlab.errors import PartlabError
from partlab.files.versions import check_format
from partlab.inference.kinds import NetworkClasses
from partlab.inference.migrations import migrate_blueprint, migrate_weights
from partlab.inference.model_file import TRAINED_SHAPES
from partlab.inference.pipeline import Pipeline
from partlab.shapes.signatures import no_signatures

CHECKPOINT_FORMAT = 3
SECONDS = "training_seconds"
Checkpoint = dict[str, Any]


def checkpoint_record(checkpoint: Checkpoint) -> dict[str, Any]:
    """What partlab keeps beside Lightning's own entries."""
    return json.loads(checkpoint["partlab"])


def add_to_record(checkpoint: Checkpoint, **entries: Any) -> None:
    checkpoint["partlab"] = json.dumps(json.loads(checkpoint.get("partlab", "{}")) | entries)


def migrate_checkpoint(checkpoint: Checkpoint) -> None:
    checkpoint["state_dict"] = migrate_weights(checkpoint["state_dict"], checkpoint_record(checkpoint)["format"])
    checkpoint.setdefault(TRAINED_SHAPES, no_signatures())


def load_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise PartlabError(f"--ckpt_path {path}: no such file; give a run's checkpoints/best.ckpt or last.ckpt")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        stored_format = int(checkpoint_record(checkpoint)["format"])
        migrate_checkpoint(checkpoint)
    except Exception as error:
        raise PartlabError(f"{path}: not a partlab checkpoint, or damaged; use the run's other one") from error
    check_format(path, stored_format, CHECKPOINT_FORMAT)
    return checkpoint


def pipeline_weights(checkpoint: Checkpoint) -> dict[str, Tensor]:
    prefix = "pipeline."
    return {
        key.removeprefix(prefix): value for key, value in checkpoint["state_dict"].items() if key.startswith(prefix)
    }


def checkpoint_blueprint(checkpoint: Checkpoint, networks: NetworkClasses) -> dict[str, Any]:
    record = checkpoint_record(checkpoint)
    return migrate_blueprint(record["blueprint"], record["format"], networks)


def checkpoint_pipeline(checkpoint: Checkpoint, networks: NetworkClasses) -> Pipeline:
    return Pipeline.build(checkpoint_blueprint(checkpoint, networks), pipeline_weights(checkpoint), networks)


def checkpoint_digest(run: Path, name: str) -> str | None:
    """Of the weights in one of a run's checkpoints, unless the run was passed on without it."""
    path = run / "checkpoints" / name
    return weights_digest(pipeline_weights(load_checkpoint(path))) if path.is_file() else None
