import pytest
import torch

from stegokit.train.clpstnet.losses import psnr
from stegokit.train.images import as_batch
from stegokit.train.robust import channel


@pytest.mark.parametrize("quality", [30, 50, 75])
def test_the_differentiable_jpeg_is_close_to_the_real_one(photo, quality):
    picture = as_batch([photo[96:224, 192:384]])
    real = channel.real_codec(picture, "JPEG", quality)
    assert psnr(channel.jpeg(picture, quality), real) > psnr(picture, real) + 8


def test_gradients_pass_through_the_whole_channel(photo):
    picture = as_batch([photo[:64, :64]]).requires_grad_()
    degraded = channel.noise(channel.blur(channel.resize(picture, 0.5), 0.3), 1)
    channel.real_codec(channel.jpeg(degraded, 50), "WEBP", 75).sum().backward()
    assert torch.isclose(picture.grad.sum(), torch.tensor(3.0 * 32 * 32), rtol=0.01)
