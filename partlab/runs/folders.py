"""Run folders, and getting the runs that an experiment builds on."""

import logging
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from shlex import join

from filelock import FileLock, Timeout

from partlab.errors import PartlabError
from partlab.inference.model_file import FILE_NAME, read_record
from partlab.runs.checkpoint_file import checkpoint_digest, checkpoint_record, load_checkpoint

log = logging.getLogger(__name__)
# A sweep agent's identity belongs to the trial, not to the stages that the trial needs.
_TRIAL_VARIABLES = ("WANDB_RUN_ID", "WANDB_SWEEP_ID", "WANDB_SWEEP_PARAM_PATH", "WANDB_SERVICE")


def launched_by_cluster() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ or int(os.environ.get("SLURM_NTASKS", "1")) > 1


def is_first_process() -> bool:
    return all(os.environ.get(name, "0") == "0" for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID"))


def new_run(experiment: Path) -> Path:
    """Claim the next version. Making the folder is atomic, so parallel trials cannot share one."""
    experiment.mkdir(parents=True, exist_ok=True)
    for version in count():
        try:
            (folder := experiment / f"version_{version}").mkdir()
        except FileExistsError:
            continue
        break
    return folder


def _is_finished(run: Path, key: str) -> bool:
    """A run that was resumed and has not ended again still holds the model file of its earlier end."""
    try:
        about = read_record(run)["about"]
        return about.get("key") == key and checkpoint_digest(run, "best.ckpt") in (None, about["weights"])
    except PartlabError:
        return False


def finished_run(experiment: Path, key: str) -> Path | None:
    """The latest run of an experiment that ended with these settings, data and code."""
    models = sorted(experiment.glob(f"*/{FILE_NAME}"), key=lambda path: -path.stat().st_mtime)
    return next((path.parent for path in models if _is_finished(path.parent, key)), None)


@contextmanager
def training(run: Path) -> Iterator[None]:
    """Claims a run for this process. The claim ends with the process, however that ends."""
    lock = FileLock(run.with_name(f".{run.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise PartlabError(f"{run} is being trained by another process; stop that, or wait for it") from None
    try:
        yield
    finally:
        lock.release()


def _interrupted_checkpoint(experiment: Path, key: str) -> Path | None:
    """The latest one of a run with these settings, data and code that no process is training."""
    for path in sorted(experiment.glob("*/checkpoints/last.ckpt"), key=lambda path: -path.stat().st_mtime):
        with suppress(PartlabError, KeyError):
            if checkpoint_record(load_checkpoint(path))["run"]["identity"]["key"] == key:
                with training(path.parents[1]):
                    return path
    return None


def call(verb: str, arguments: Sequence[str]) -> None:
    """Run partlab as a process of its own, with its own W&B run. If this one is stopped, that one saves first."""
    environment = {name: value for name, value in os.environ.items() if name not in _TRIAL_VARIABLES}
    with subprocess.Popen([sys.executable, "-m", "partlab", verb, *arguments], env=environment) as process:
        usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            process.wait()
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            raise
        finally:
            signal.signal(signal.SIGTERM, usual)


def ensure_run(experiment: Path, key: str, arguments: Sequence[str]) -> Path:
    """A finished run, trained or resumed first by ``partlab fit arguments`` if there is none."""
    if found := finished_run(experiment, key):
        log.info("Reusing %s", found)
        return found
    if launched_by_cluster():
        raise PartlabError(f"the stage {experiment.name} is missing; first run: partlab fit {join(arguments)}")
    experiment.mkdir(parents=True, exist_ok=True)
    with FileLock(experiment / f".{key}.lock"):
        if found := finished_run(experiment, key):
            return found
        if checkpoint := _interrupted_checkpoint(experiment, key):
            log.info("Resuming %s", checkpoint.parents[1])
            call("fit", [*arguments, f"--ckpt_path={checkpoint}"])
        else:
            log.info("Training %s first", experiment.name)
            call("fit", arguments)
    if found := finished_run(experiment, key):
        return found
    raise PartlabError(f"training {experiment.name} failed; its error is above")
