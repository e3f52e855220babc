"""Smoke-sized runs, trained once and shared by all tests and test processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1")
os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
# Or else each process that a test starts would compile partlab anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Processes that tests start find the callbacks in probes.py.
os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]).rstrip(
    os.pathsep
)

import torch
from filelock import FileLock

from partlab.cli import main
from partlab.shapes.furniture import generate

SMOKE = ("--config", "experiments/presets/smoke.yaml")


@pytest.fixture(scope="session", autouse=True)
def shared(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    os.environ["PARTLAB_CACHE"] = str(folder / "cache")
    return folder


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def fit_arguments(experiment, root, *flags):
    return [
        "fit",
        "--config",
        f"experiments/{experiment}.yaml",
        *SMOKE,
        f"--trainer.default_root_dir={root}",
        *map(str, flags),
    ]


def fit(experiment, root, *flags):
    """Train without W&B, and return the run's folder."""
    before = set(Path(root).glob(f"{experiment}/version_*"))
    assert main(fit_arguments(experiment, root, "--trainer.logger=false", *flags)) == 0
    [run] = set(Path(root).glob(f"{experiment}/version_*")) - before
    return run


# What each stage builds on.
NEEDS = {
    "pretrain": (),
    "segment": (),
    "p2m2": ("pretrain", "segmenter"),
    "ppcc": ("segmenter",),
    "partflow": ("segmenter",),
    "surface": ("segmenter",),
    "pcn_pairs": (),
}
# The same for the baselines that need more, or less, than a segmenter.
BASELINES_NEED = {
    "autoencoder": (),
    "vae": (),
    "pcl2pcl": ("autoencoder", "segmenter"),
    "mpc": ("autoencoder", "vae", "segmenter"),
    "optde_scans": ("gan", "segmenter"),
}


def roles_of(method):
    return (NEEDS | BASELINES_NEED).get(method, () if method.endswith("_pairs") else ("segmenter",))


def recipe_for(role):
    return {"segmenter": "segment", "gan": "shapeinversion_scans"}.get(role, role)


def reopen(verb, run, *flags, checkpoint="best"):
    return [
        verb,
        "--config",
        str(run / "config.yaml"),
        "--ckpt_path",
        str(run / f"checkpoints/{checkpoint}.ckpt"),
        *map(str, flags),
    ]


def command(*arguments, **options):
    """Run partlab as a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "partlab", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=400,
        **options,
    )


def results(run):
    return json.loads((run / "results.json").read_text())


def weights(run):
    return torch.load(run / "checkpoints/last.ckpt")["state_dict"]


def everything(cases, usual):
    """Parameters of which only the usual ones run outside `make test-all`."""
    return [case if case in usual else pytest.param(case, marks=pytest.mark.exhaustive) for case in cases]


def require(available, what):
    """Skip on a machine without an optional tool, but never in CI."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


@pytest.fixture(scope="session")
def trained(shared):
    """Gives the smoke run of an experiment, after those that it builds on."""
    root = shared / "runs"

    def run_of(experiment):
        method, _, category = experiment.rpartition("_")
        runs = {role: run_of(f"{recipe_for(role)}_{category}") for role in roles_of(method)}
        # The scan stages would train a segmenter of their own, on other shapes than the shared one's.
        flags = [f"--upstream.{role}={run}" for role, run in runs.items()]
        flags = flags if method.endswith(("ppcc", "_scans", "surface")) else []
        with FileLock(shared / f"{experiment}.lock"):
            run = root / experiment / "version_0"
            return run if (run / "model.safetensors").exists() else fit(experiment, root, *flags)

    return run_of


@pytest.fixture(scope="session")
def upstream(trained):
    """Flags that hand an experiment the shared upstream runs."""
    return lambda *roles: [f"--upstream.{role}={trained(recipe_for(role) + '_chair')}" for role in roles]


@pytest.fixture
def legless():
    chair = generate("chair", 2, 3000)
    return chair.points[chair.labels != 2].astype(float)


@pytest.fixture
def refused(capsys):
    """Runs a command that must fail, and gives its error."""

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 1
        error = capsys.readouterr().err
        assert "Traceback" not in error
        return error

    return run
