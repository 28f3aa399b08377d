import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from stegokit.errors import InputError
from stegokit.registry import model_folder
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.families import load_recipe
from stegokit.train.glow.blocks import interleave, squeeze
from stegokit.train.glow.model import Glow, log_normal_mass
from stegokit.train.glow.muon import Muon
from stegokit.train.glow.recipe import Architecture
from stegokit.train.loop import train

SMALL = {"glow_levels": 2, "glow_steps": 2, "glow_width": 8, "pixel_widths": (8, 8), "pixel_blocks": 1}


@pytest.fixture
def model():
    """Disturbed, because a new flow's couplings are the identity and would pass anything."""
    torch.manual_seed(0)
    glow = Glow(Architecture(**SMALL)).requires_grad_(False)
    for parameter in glow.parameters():
        parameter.add_(0.05 * torch.randn_like(parameter))
    return glow


@pytest.fixture(scope="module", params=["glow-flowers", "glow-terrain"])
def shipped(request):
    return Checkpoint.load(model_folder(request.param)).task().model.requires_grad_(False)


def test_log_determinant_matches_autograd(model):
    flow, thumbnail = model.thumbnail.double(), 255 * torch.rand(1, 3, 4, 8, dtype=torch.float64)
    jacobian = torch.autograd.functional.jacobian(lambda x: flow(x)[0], thumbnail).reshape(96, 96)
    assert flow(thumbnail)[1].item() == pytest.approx(jacobian.slogdet()[1].item(), abs=1e-8)


def test_thumbnail_flow_inverts(model):
    thumbnail = 255 * torch.rand(2, 3, 8, 12)
    assert torch.allclose(model.thumbnail.inverse(model.thumbnail(thumbnail)[0]), thumbnail, atol=0.01)


def test_actnorm_starts_by_standardising_the_data(model):
    thumbnails = 100 + 20 * torch.rand(64, 3, 8, 8)
    model.thumbnail.initialise(thumbnails)
    seen = []
    model.thumbnail.glow.layers[3].register_forward_hook(lambda _, __, output: seen.append(output[0]))
    model.thumbnail(thumbnails)
    deviation, mean = torch.std_mean(seen[0], (0, 2, 3))
    assert mean.abs().max() < 1e-3
    assert (deviation - 1).abs().max() < 1e-3


def test_rounding_leaves_every_latent_within_its_bounds(model):
    latents = torch.randn(2, 3, 16, 32)
    lower, upper = model.pixels(model.generate(latents))
    assert ((lower - 1e-3 <= latents) & (latents <= upper + 1e-3)).all()
    assert (upper - lower).median() < 0.5


@pytest.mark.parametrize("place", [(0, 1, 1), (1, 2, 0), (2, 0, 3), (1, 3, 2)])
def test_a_samples_256_values_share_all_the_probability(model, place):
    """This holds only if no sample's transform depends on the sample itself."""
    pictures = torch.randint(256, (1, 3, 8, 8)).float().repeat(256, 1, 1, 1)
    pictures[(slice(None), *place)] = torch.arange(256.0)
    masses = log_normal_mass(*model.pixels(pictures))[(slice(None), *place)].exp()
    assert masses.sum().item() == pytest.approx(1, abs=1e-3)


def test_normal_mass_is_precise_in_both_tails():
    found = log_normal_mass(torch.tensor([9.0, -9.5, -1.0]), torch.tensor([9.5, -9.0, 1.0]))
    tail = math.log((math.erfc(9 / 2**0.5) - math.erfc(9.5 / 2**0.5)) / 2)
    assert found.tolist() == pytest.approx([tail, tail, math.log(math.erf(2**-0.5))], rel=1e-4)


@pytest.mark.parametrize("scale", [5, 100, 1e4])
@pytest.mark.slow
def test_inversion_stays_finite_on_far_out_latents(shipped, scale):
    latents = scale * torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    assert shipped.thumbnail.inverse(shipped.pixels.thumbnail(latents)).isfinite().all()
    picture = shipped.generate(latents)
    assert ((picture >= 0) & (picture <= 255)).all()
    assert all(bound.isfinite().all() for bound in shipped.pixels(picture))


def test_blocks_match_pytorchs_shuffles():
    grid = torch.rand(2, 3, 4, 6)
    assert torch.equal(squeeze(grid), functional.pixel_unshuffle(grid, 2))
    assert torch.equal(interleave([grid[..., r::2, c::2] for r in (0, 1) for c in (0, 1)]), grid)


def test_muon_steps_equally_in_every_direction():
    torch.manual_seed(0)
    weight = torch.nn.Parameter(torch.zeros(8, 4, 3, 3))
    weight.grad = torch.randn_like(weight) * torch.logspace(0, 1.5, 8)[:, None, None, None]
    Muon([weight], 1.0, 0.0).step()
    strengths = torch.linalg.svdvals(weight.detach().flatten(1))
    assert strengths.max() / strengths.min() < 2
    assert (weight * weight.grad).sum() < 0


def test_the_loss_reaches_every_weight(model):
    pictures = torch.randint(256, (2, 3, 16, 16)).float()
    model.requires_grad_().bits_per_dim(pictures, model.pixels.thumbnail(pictures)).backward()
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []


@pytest.mark.slow
def test_training_lowers_bits_per_dim(photo_folder, tmp_path):
    options = {"architecture": SMALL, "side": 16, "shrink_to": 128, "batch_size": 4, "warmup_steps": 5}
    scores = []
    for steps in (1, 40):
        run = train(load_recipe("glow-flowers", steps=steps, **options), photo_folder, tmp_path / str(steps))
        scores.append(Checkpoint.load(run).progress.validation["bits_per_dim"])
    assert np.isfinite(scores).all()
    assert scores[1] < scores[0] - 0.2


@pytest.mark.parametrize(
    ("changes", "hint"), [({"side": 48}, "multiple of 32"), ({"shrink_to": 32}, "at least")]
)
def test_a_recipe_with_impossible_sides_is_refused(changes, hint):
    with pytest.raises(InputError, match=hint):
        load_recipe("glow-terrain", **changes)
