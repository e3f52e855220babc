"""``model.safetensors``: the weights, and one JSON record of everything else that inference needs."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save as serialise

from partlab.errors import PartlabError
from partlab.files.atomic import atomic_write
from partlab.inference.migrations import migrate_weights
from partlab.inference.pipeline import Pipeline

FILE_NAME = "model.safetensors"
FORMAT = 2
MAX_SAMPLE_POINTS = 2**16


def save(pipeline: Pipeline, about: dict[str, Any], path: Path) -> None:
    record = {"format": FORMAT, "blueprint": pipeline.blueprint(), "about": about}
    weights = {name: value.detach().cpu().contiguous() for name, value in pipeline.state_dict().items()}
    with atomic_write(path) as temporary:
        # save_file would make the file readable by its owner alone.
        temporary.write_bytes(serialise(weights, {"partlab": json.dumps(record)}))


def locate(model: str | Path) -> Path:
    path = Path(model).expanduser()
    path = path / FILE_NAME if path.is_dir() else path
    if not path.is_file():
        raise PartlabError(f"{path}: no such model file; give a finished run folder or its {FILE_NAME}")
    return path


def check_format(path: Path, found: int, known: int) -> None:
    if found > known:
        raise PartlabError(f"{path}: format {found} is newer than this partlab reads ({known}); upgrade partlab")


def read(model: str | Path) -> tuple[Pipeline, dict[str, Any]]:
    """The pipeline in a model file or run folder, and what the file says about its training."""
    path = locate(model)
    try:
        with safe_open(path, "pt") as file:
            record = json.loads(file.metadata()["partlab"])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        check_format(path, record["format"], FORMAT)
        weights = migrate_weights(weights, record["format"])
        pipeline = Pipeline.build(record["blueprint"], weights)
        about = dict(record["about"])
        sound = all(value.dtype == torch.float32 and value.sum().isfinite() for value in weights.values())
        if not sound or not 0 < pipeline.sample_points <= MAX_SAMPLE_POINTS:
            raise ValueError("its values are out of range")
    except Exception as error:
        if isinstance(error, PartlabError) and str(path) in str(error):
            raise
        cause = str(error).splitlines()[0][:120] if str(error) else type(error).__name__
        raise PartlabError(f"{path}: not a partlab model file, or damaged ({cause}); copy or train it again") from error
    return pipeline.eval(), about
