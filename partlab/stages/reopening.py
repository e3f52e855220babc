"""Opening a checkpoint under a command's settings."""

from pathlib import Path

from partlab.data import ShapeData
from partlab.errors import PartlabError
from partlab.inference.kinds import UnknownNetworkError, kind_of
from partlab.runs.checkpoint_file import Checkpoint, checkpoint_blueprint, checkpoint_record
from partlab.shapes.categories import Category
from partlab.stages.base import Stage


def _check_settings(stage: Stage, data: ShapeData, path: Path, checkpoint: Checkpoint, resuming: bool) -> None:
    """Refuse, by name, settings that the checkpoint's weights or optimiser would silently overrule."""
    record = checkpoint_record(checkpoint)
    if record["stage"] != type(stage).__name__:
        raise PartlabError(f"{path} belongs to a {record['stage']}; use its run's config.yaml")
    blueprint = checkpoint_blueprint(checkpoint, stage.network_classes)
    stored = blueprint["modules"][stage.ROLE]
    network = stage.network
    pairs = {
        "--model.network": (kind_of(type(network)), stored["kind"]),
        "--data.category and --data.parts": (
            data.category.part_names,
            Category.restore(blueprint["category"]).part_names,
        ),
        "--data.frame": (data.frame, blueprint["settings"]["frame"]),
        "--model.dropped_share": (stage.pipeline.dropped_share, blueprint["settings"]["dropped_share"]),
    }
    for name, value in stored["arguments"].items():
        if name in network.arguments and (resuming or name not in network.SAMPLER_ARGUMENTS):
            given = network.arguments[name]
            pairs[f"--size or --model.network.{name}"] = (list(given) if isinstance(given, tuple) else given, value)
    if resuming:
        pairs |= {
            f"--model.{k}": (value, record["optimiser"].get(k)) for k, value in stage.optimiser_settings().items()
        }
    for option, (given, value) in pairs.items():
        if given != value:
            raise PartlabError(
                f"{option}: {given} cannot apply to {path}, which has {value}; drop it, or start a new run from these "
                "weights with --init_from RUN"
            )


def reopen(stage: Stage, data: ShapeData, path: Path, checkpoint: Checkpoint, resuming: bool) -> None:
    """Give the stage the checkpoint's pipeline, before a Trainer wraps it."""
    try:
        _check_settings(stage, data, path, checkpoint, resuming)
        stage.on_load_checkpoint(checkpoint)
    except UnknownNetworkError as error:
        raise UnknownNetworkError(f"{path}: {error}") from error
    except (RuntimeError, KeyError, TypeError) as error:
        cause = " ".join(str(error).split())[:240]
        raise PartlabError(
            f"{path}: its weights do not fit the networks' present code, or it is damaged ({cause})"
        ) from error
    if not resuming:
        # What only training uses, such as discriminators, need not match.
        stage.strict_loading = False
