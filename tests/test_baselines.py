"""The baselines with a training procedure of their own, and AdaPoinTr."""

import shutil

import numpy as np
import pytest
import torch
import yaml
from conftest import command, everything, fit, fit_arguments, reopen, results, roles_of, weights
from lightning import Callback

import partlab
from partlab import nets, ops
from partlab.cli import main
from partlab.losses.gans import gradient_penalty, reverse_gradient

pytestmark = pytest.mark.filterwarnings("ignore::partlab.InputWarning")
# What each trains, and what it takes from upstream and must leave alone.
METHODS = {
    "pcl2pcl": (("pipeline.network.generator", "discriminator"), ("pipeline.network.autoencoder",)),
    "mpc": (("pipeline.network.generator", "discriminator"), ("pipeline.network.autoencoder", "vae")),
    "pfnet": (("pipeline.network", "discriminator"), ()),
    "adapointr": (("pipeline.network",), ()),
    "usspa_scans": (("pipeline.network.plane", "discriminators.on_codes", "discriminators.on_clouds"), ()),
    "shapeinversion_scans": (("pipeline.network.generator", "pipeline.network.critic"), ()),
    "optde_scans": (("pipeline.network.generator", "shape_classifier"), ("pipeline.network.critic",)),
}


@pytest.mark.parametrize("method", METHODS)
def test_a_model_file_alone_completes_a_cloud_the_same_way_twice(trained, tmp_path, legless, method):
    model = partlab.load(shutil.copy(trained(f"{method}_chair") / "model.safetensors", tmp_path))
    samples = 3 if method in ("mpc", "shapeinversion_scans") else 1
    answers, again = (model.complete(legless, up="y", front="+z", samples=samples) for _ in range(2))
    new = [done.points[done.generated] for done in answers]
    assert all(len(points) and np.isfinite(points).all() for points in new)
    assert all(np.array_equal(a.points, b.points) for a, b in zip(answers, again, strict=True))
    assert len({points.tobytes() for points in new}) == samples


class Stop(Callback):
    def on_validation_end(self, trainer, stage):
        trainer.should_stop = True


@pytest.mark.parametrize("method", everything(METHODS, ["mpc", "shapeinversion_scans"]))
def test_a_resumed_run_ends_with_the_same_weights(trained, upstream, tmp_path, method):
    run = fit(f"{method}_chair", tmp_path, "--trainer.callbacks=test_baselines.Stop", *upstream(*roles_of(method)))
    assert torch.load(run / "checkpoints/last.ckpt")["global_step"] == 3
    assert main(reopen("fit", run, "--trainer.callbacks=null", checkpoint="last")) == 0
    torch.testing.assert_close(weights(run), weights(trained(f"{method}_chair")), rtol=0, atol=0)


@pytest.mark.exhaustive
@pytest.mark.parametrize("method", METHODS)
def test_two_processes_train_the_same_weights_and_leave_the_borrowed_ones(upstream, tmp_path, method):
    probe = f"--trainer.callbacks={{class_path: probes.RankRecord, init_args: {{folder: {tmp_path}}}}}"
    flags = ["--trainer.accelerator=cpu", "--trainer.devices=2", "--trainer.logger=false", probe]
    done = command(*fit_arguments(f"{method}_chair", tmp_path, *flags, *upstream(*roles_of(method))))
    assert done.returncode == 0, done.stderr
    one, other = (torch.load(tmp_path / f"rank_{rank}.pt") for rank in range(2))
    torch.testing.assert_close(one["last"], other["last"], rtol=0, atol=0)
    changed = [name for name, value in one["last"].items() if not torch.equal(value, one["first"][name])]
    learning, frozen = METHODS[method]
    assert all(any(name.startswith(prefix) for name in changed) for prefix in learning)
    assert not [name for name in changed if name.startswith(frozen)]


def test_mpc_finds_its_autoencoders_keeps_them_frozen_and_refuses_others(trained, upstream, tmp_path, refused):
    run = trained("mpc_chair")
    runs = yaml.safe_load((run / "config.yaml").read_text())["upstream"]
    assert (runs["autoencoder"], runs["vae"]) == (str(trained("autoencoder_chair")), str(trained("vae_chair")))
    kept = partlab.load(run).pipeline.network.autoencoder
    torch.testing.assert_close(kept.state_dict(), partlab.load(runs["autoencoder"]).pipeline.network.state_dict())
    arguments = fit_arguments("mpc_chair", tmp_path, *upstream(*roles_of("mpc")))
    assert "must be a run of VAE" in refused(*arguments, f"--upstream.vae={runs['autoencoder']}")
    assert "has other dimensions" in refused(*arguments, "--model.network.dims={code: 8}")


@pytest.mark.exhaustive
def test_optde_trains_its_gan_on_its_own_data_and_dimensions(tmp_path):
    flags = ["--data.scans={path: builtin, simulate: true}", "--model.network.dims={critic_width: 6}"]
    critic = partlab.load(fit("optde_scans_chair", tmp_path, *flags)).pipeline.network.critic
    gan = partlab.load(tmp_path / "shapeinversion_scans_chair/version_0")
    torch.testing.assert_close(critic.state_dict(), gan.pipeline.network.critic.state_dict())
    assert gan.about["data"]["scans"] == ["simulated from builtin"]
    assert len(list(tmp_path.glob("segment_chair/version_*"))) == 1


def test_a_method_that_learns_from_scans_refuses_to_go_without(upstream, tmp_path, refused):
    arguments = fit_arguments("usspa_scans_chair", tmp_path, "--data.scan_ratio=0", "--trainer.logger=false")
    assert "--data.scan_ratio must be above 0" in refused(*arguments, *upstream("segmenter"))


@pytest.mark.parametrize("kind", [nets.ShapeInversion, nets.OptDE])
def test_inversion_moves_towards_each_scan_alone_and_leaves_the_model_as_it_was(kind):
    network = kind("smoke", steps=[40], latent_rates=[1e-2], generator_rates=[1e-2])
    before = {name: value.clone() for name, value in network.state_dict().items()}
    scans = torch.rand(2, 128, 3) * torch.tensor([[[1, 0.1, 1]], [[0.1, -1, 0.1]]])
    with torch.inference_mode():
        tuned, alone = (network(nets.Observation(points)).points for points in (scans, scans[1:]))
        network.tunes = False
        start = network(nets.Observation(scans)).points
    assert (ops.nearest_distances(scans, tuned).mean(1) < 0.7 * ops.nearest_distances(scans, start).mean(1)).all()
    torch.testing.assert_close(tuned[1:], alone, atol=0, rtol=0)
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


@pytest.mark.exhaustive
def test_a_test_may_tune_for_other_steps(trained, tmp_path, refused):
    run = shutil.copytree(trained("optde_scans_chair"), tmp_path / "run")
    scores = []
    for steps in ("[0, 0, 0, 0]", "[5, 0, 0, 0]"):
        assert main(reopen("test", run, f"--model.network.steps={steps}")) == 0
        scores.append(results(run)["metrics"]["cd_l2"])
    assert scores[0] != scores[1] and results(run)["sampler"]["steps"] == [5, 0, 0, 0]
    assert "one value each" in refused(*reopen("test", run, "--model.network.steps=[5]"))


def test_adapointrs_noisy_queries_add_a_loss_and_leave_its_answer_alone(trained):
    network, points = nets.AdaPoinTr("smoke"), torch.rand(2, 128, 3)
    training, using = (network(nets.Observation(points, samples=s)) for s in (None, torch.zeros(2, dtype=torch.long)))
    torch.testing.assert_close(training.points, using.points)
    assert using.own_terms is None
    assert training.own_terms(points)["denoising"] < training.own_terms(points + 1)["denoising"]
    assert "train/denoising" in (trained("adapointr_chair") / "metrics.csv").read_text()


def test_the_gradient_penalty_and_the_reversal_have_their_formulas():
    real, fake = torch.rand(2, 4, 3, 3)
    penalties = [gradient_penalty(lambda x, k=k: k * x.sum((1, 2)), real, fake).item() for k in (0.1, 1)]
    assert penalties == pytest.approx([0, (3 - 1) ** 2])
    reversed_ = reverse_gradient(real.requires_grad_(), torch.tensor(0.25))
    assert torch.equal(reversed_, real) and (torch.autograd.grad(reversed_.sum(), real)[0] == -0.25).all()


def weight_shapes(module):
    return [tuple(parameter.shape)[::-1] for parameter in module.parameters() if parameter.ndim > 1]


def test_paper_sizes_have_the_published_layers():
    with torch.device("meta"):
        mpc, pfnet, usspa, gan = nets.MPC(), nets.PFNet(output_points=512), nets.USSPA(), nets.ShapeInversion()
    assert weight_shapes(mpc.autoencoder.encoder) == [(3, 64), (64, 128), (128, 128), (128, 256), (256, 128)]
    assert weight_shapes(mpc.autoencoder.decoder) == [(128, 256), (256, 256), (256, 6144)]
    assert weight_shapes(mpc.generator) == [(192, 256), (256, 512), (512, 128)]
    assert weight_shapes(pfnet.trunk) == [(1920, 1024), (1024, 512)]
    assert weight_shapes(pfnet.middle) == [(512, 8192), (128, 6)]
    assert weight_shapes(pfnet.fine) == [(1024, 65536), (512, 512), (512, 256), (256, 12)]
    assert weight_shapes(usspa.cleaner.decoder) == [(512, 512), (512, 512), (512, 1024), (1024, 1024), (1024, 1536)]
    assert [layer.narrow.out_features for layer in gan.generator.layers] == [256, 256, 256, 128, 128, 128, 3]
    assert gan.generator.layers[-1].branch.shape == (32, 128, 64 * 128)
