"""``model.safetensors``: the weights, and one JSON record of everything else that inference needs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import safe_open
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import Tensor

from partlab.digests import weights_digest
from partlab.errors import PartlabError
from partlab.files.atomic import atomic_write
from partlab.files.versions import check_format
from partlab.inference.kinds import NetworkClasses, UnknownNetworkError
from partlab.inference.migrations import migrate_blueprint, migrate_weights
from partlab.inference.pipeline import Pipeline
from partlab.shapes.signatures import no_signatures
from partlab.weights import SHIPPED_NAME, shipped_model

FILE_NAME = "model.safetensors"
MODEL_FORMAT = 3
MAX_SAMPLE_POINTS = 2**16
TRAINED_SHAPES = "trained_shapes"


class StoredModel(NamedTuple):
    """A pipeline, what its file says of its training, and the signatures of the shapes that it learned from."""

    pipeline: Pipeline
    about: dict[str, Any]
    trained_shapes: Tensor


def save(model: StoredModel, path: Path) -> None:
    record = {"format": MODEL_FORMAT, "blueprint": model.pipeline.blueprint(), "about": model.about}
    tensors = {**model.pipeline.state_dict(), TRAINED_SHAPES: model.trained_shapes}
    # Copies, since the format refuses tied weights.
    copies = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    with atomic_write(path) as temporary:
        # save_file would make the file readable by its owner alone.
        temporary.write_bytes(serialise(copies, {"partlab": json.dumps(record)}))


def find(model: str | Path) -> Path | None:
    """The file of a run folder, of a path, or else of the shipped model by that name."""
    path = Path(model).expanduser()
    path = path / FILE_NAME if path.is_dir() else path
    if path.is_file():
        return path
    return shipped_model() if str(model).lower() == SHIPPED_NAME else None


def locate(model: str | Path) -> Path:
    if (path := find(model)) is None:
        raise PartlabError(
            f"{model}: no such model file; give {SHIPPED_NAME}, a finished run folder or its {FILE_NAME}"
        )
    return path


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except UnknownNetworkError as error:
        raise UnknownNetworkError(f"{path}: {error}") from error
    except Exception as error:
        if isinstance(error, PartlabError) and str(path) in str(error):
            raise
        cause = str(error).splitlines()[0][:120] if str(error) else type(error).__name__
        raise PartlabError(f"{path}: not a partlab model file, or damaged ({cause}); copy or train it again") from error


def read_record(model: str | Path) -> dict[str, Any]:
    """The ``format``, ``blueprint`` and ``about`` of a model file or run folder, without its weights."""
    path = locate(model)
    with _naming_damage(path), safe_open(path, "pt") as file:
        record = json.loads(file.metadata()["partlab"])
        check_format(path, record["format"], MODEL_FORMAT)
        return {**record, "about": dict(record["about"]), "blueprint": dict(record["blueprint"])}


def digest_of(model: str | Path) -> str:
    """Of a model file's weights."""
    path = locate(model)
    record = read_record(path)
    if "weights" in record["about"]:
        return record["about"]["weights"]
    with _naming_damage(path):
        weights = migrate_weights(load_file(path), record["format"])
    return weights_digest({name: value for name, value in weights.items() if name != TRAINED_SHAPES})


def read(model: str | Path, networks: NetworkClasses = ()) -> StoredModel:
    """``networks`` are the caller's own classes, which the file may name."""
    path = locate(model)
    record = read_record(path)
    with _naming_damage(path):
        weights = migrate_weights(load_file(path), record["format"])
        trained_shapes = weights.pop(TRAINED_SHAPES, no_signatures())
        blueprint = migrate_blueprint(record["blueprint"], record["format"], networks)
        pipeline = Pipeline.build(blueprint, weights, networks).float()
        if not 0 < pipeline.sample_points <= MAX_SAMPLE_POINTS or not all(
            value.sum().isfinite() for value in pipeline.parameters()
        ):
            raise ValueError("its values are out of range")
    return StoredModel(pipeline.eval(), record["about"], trained_shapes)
