import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter

from stegokit import InputError
from stegokit.train.clpstnet.blocks import PMCB
from stegokit.train.clpstnet.losses import PsnrConstraint, bit_scores, structural_similarity
from stegokit.train.families import build_task, load_recipe
from stegokit.train.images import as_batch
from stegokit.train.lossless.networks import HighPass
from stegokit.train.rounding import to_8_bits


def test_a_pmcb_reaches_as_far_as_its_widest_dilation():
    torch.manual_seed(0)
    picture = torch.rand(1, 4, 21, 21, requires_grad=True)
    PMCB(4, 60, (3, 6)).eval()(picture)[..., 10, 10].sum().backward()
    reached = picture.grad[0, :, 10].abs().sum(0).nonzero().flatten() - 10
    assert reached.tolist() == [-6, -3, -2, -1, 0, 1, 2, 3, 6]


def test_the_paper_preset_is_about_the_published_size():
    with torch.device("meta"):
        model = build_task(load_recipe("paper")).model
    sizes = [sum(each.numel() for each in model[name].parameters()) for name in ("encoder", "decoder")]
    assert sizes == pytest.approx([21.3e6, 1.0e6], rel=0.07)


def unreached(module):
    """The parameters whose gradient is missing, all zeros or not finite."""
    return [
        name
        for name, each in module.named_parameters()
        if each.grad is None or not each.grad.any() or not each.grad.isfinite().all()
    ]


def task_and_batch(name, photo_folder, rng, **changes):
    torch.manual_seed(0)
    task = build_task(load_recipe(name, batch_size=4, **changes))
    task.load_data(photo_folder)
    return task, task.batch(0, rng)


@pytest.mark.parametrize(
    "name", [pytest.param("paper", marks=pytest.mark.slow), "clpstnet-paper", "clpstnet-robust"]
)
@pytest.mark.slow
def test_the_loss_reaches_every_weight(photo_folder, rng, name):
    task, batch = task_and_batch(name, photo_folder, rng, crop=16)
    task(batch, 0).total.backward()
    assert unreached(task.model) == []


def test_the_bit_loss_alone_reaches_the_encoder_through_the_rounding(photo_folder, rng):
    task, batch = task_and_batch("clpstnet-paper", photo_folder, rng, crop=16)
    task(batch, 0).metrics["bce"].backward()
    assert unreached(task.model) == []


def test_the_critic_pushes_the_stego_and_learns_only_from_its_own_loss(photo_folder, rng):
    task, batch = task_and_batch("clpstnet-paper", photo_folder, rng)
    stego = (batch["cover"] + batch["bits"]).requires_grad_()
    task.adversarial_loss(batch["cover"], stego, step=1).backward()
    assert stego.grad.any()
    assert all(each.grad is None for each in task.critic.parameters())
    task.adversarial_loss(batch["cover"], stego, step=10).backward()
    assert unreached(task.critic) == []


def test_ssim_matches_its_definition(photo, rng):
    first = photo[:64, :80].astype(float)
    second = first + rng.normal(0, 6, first.shape)

    def mean(values):
        return gaussian_filter(values, (1.5, 1.5, 0), radius=(5, 5, 0))[5:-5, 5:-5]

    a, b = mean(first), mean(second)
    contrast = (2 * (mean(first * second) - a * b) + 58.5225) / (
        mean(first**2 + second**2) - a**2 - b**2 + 58.5225
    )
    expected = ((2 * a * b + 6.5025) / (a**2 + b**2 + 6.5025) * contrast).mean()
    ssim, ms_ssim = structural_similarity(as_batch([first]), as_batch([second]))
    assert ssim.item() == pytest.approx(expected, abs=1e-4)
    assert ssim < ms_ssim < 1


def test_empty_places_are_not_scored():
    loss, accuracy = bit_scores(torch.tensor([9.0, 0.0, -50.0]), torch.tensor([1.0, -1.0, 0.0]))
    assert (loss.item(), accuracy.item()) == pytest.approx((np.log(2) / 2, 0.5), abs=1e-3)


def test_rounding_is_real_and_passes_gradients():
    values = torch.tensor([-3.0, 1.4, 300.0], requires_grad=True)
    rounded = to_8_bits(values)
    rounded.sum().backward()
    assert (rounded.tolist(), values.grad.tolist()) == ([0, 1, 255], [1, 1, 1])


@pytest.mark.parametrize("keyed", [{}, None])
@pytest.mark.parametrize("depth", range(1, 7))
@pytest.mark.slow
def test_every_depth_trains_both_networks(photo_folder, rng, depth, keyed):
    task, batch = task_and_batch("clpstnet", photo_folder, rng, depth=depth, keyed=keyed, curriculum=[])
    assert batch["bits"].shape[1] == depth
    task(batch, 1).total.backward()
    assert unreached(task.model) == []


def test_the_curriculum_adds_planes(photo_folder, rng):
    task = build_task(load_recipe("clpstnet", keyed=None, steps=100))
    task.load_data(photo_folder)
    assert [task.batch(step, rng)["bits"].abs().mean((0, 2, 3)).sum() for step in (0, 7, 50)] == [3, 6, 9]


@pytest.mark.parametrize(("easiest", "shade"), [("smooth", 10), ("detailed", 200)])
def test_the_curriculum_starts_with_the_easiest_covers(tmp_path, rng, easiest, shade):
    (tmp_path / "val").mkdir()
    for name, level, noise in (("smooth", 10, 1), ("detailed", 200, 40), ("val/other", 100, 1)):
        Image.fromarray(level + rng.integers(noise, size=(32, 32), dtype=np.uint8)).save(
            tmp_path / f"{name}.png"
        )
    task = build_task(
        load_recipe("clpstnet-paper", easiest=easiest, clipped_share=0, batch_size=16, steps=100)
    )
    task.load_data(tmp_path)
    first, last = (set(task.batch(step, rng)["cover"].amin((1, 2, 3)).tolist()) for step in (0, 99))
    assert (first, last) == ({shade}, {10, 200})


@pytest.mark.slow
def test_the_psnr_constraint_settles_on_its_target():
    """Against a reward for a larger change, as the bit loss is."""
    constraint, cover, size = PsnrConstraint(40), torch.zeros(1, 1, 1, 1), torch.ones((), requires_grad=True)
    optimiser = torch.optim.SGD([size], 1.0)
    for _ in range(600):
        (constraint(cover, cover + size) + 1 / size).backward()
        optimiser.step()
        optimiser.zero_grad()
    assert 20 * np.log10(255 / size.item()) == pytest.approx(40, abs=0.1)


def test_batch_statistics_stop_moving_in_the_last_part_of_a_run(photo_folder, rng):
    task = build_task(load_recipe("clpstnet-paper", steps=100, frozen_norm_share=0.2, crop=16, batch_size=2))
    task.load_data(photo_folder)
    for step in (78, 79, 80, 81):
        task(task.batch(step, rng), step)
    assert {each.item() for name, each in task.model.named_buffers() if "tracked" in name} == {2}


def test_the_high_pass_filter_ignores_brightness_and_keeps_a_step_of_one_level():
    picture = torch.tensor([200.0, 30, 90]).reshape(1, 3, 1, 1).repeat(1, 1, 9, 9)
    assert HighPass()(picture).abs().max() < 1e-4
    picture[0, 0, 4, 4] += 1
    assert HighPass()(picture).abs().max() > 0.3


def test_keyed_inputs_take_no_high_pass_filter():
    with pytest.raises(InputError, match="leave out either"):
        load_recipe("clpstnet", high_pass=True)
