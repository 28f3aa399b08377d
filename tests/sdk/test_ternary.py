import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stegokit.coding.ternary import MAX_RATE, TernaryCode, entropy, odds_at, scale_for


def coded(rng, up_costs, down_costs, rate):
    """The steps that spell a random message, and the odds that they were drawn from."""
    code = TernaryCode(len(up_costs), round(rate * len(up_costs)))
    values = rng.integers(-5, 5, up_costs.shape, np.int16)
    message = rng.integers(2, size=(code.bits, values.shape[1]), dtype=np.uint8)
    scale = scale_for(up_costs, down_costs, rate)
    up, down = odds_at(up_costs, scale), odds_at(down_costs, scale)
    steps = code.steps(values, up, down, message)
    assert np.array_equal(code.read(values + steps), message)
    return steps, up, down


@given(st.integers(0, 9), st.floats(0, MAX_RATE), st.integers(1, 4))
def test_the_steps_spell_the_message(order, rate, blocks):
    rng = np.random.default_rng(order)
    coded(rng, *rng.random((2, 2**order, blocks), np.float32) + 0.01, rate)


@pytest.mark.parametrize("rate", [0.1, 0.5, 1])
def test_the_cost_is_near_the_ternary_bound(rng, rate):
    up_costs, down_costs = np.exp(rng.normal(size=(2, 4096, 4))).astype(np.float32)
    steps, up, down = coded(rng, up_costs, down_costs, rate)
    assert entropy(up, down) == pytest.approx(rate, rel=0.02)
    assert np.abs(steps).max() == 1
    bound = ((up * up_costs + down * down_costs) / (1 + up + down)).sum()
    assert 1 < (up_costs[steps > 0].sum() + down_costs[steps < 0].sum()) / bound < 1.3


def test_a_forbidden_direction_is_never_taken(rng):
    costs = np.ones((2, 2048, 3), np.float32)
    costs[0, ::2] = costs[1, 1::2] = np.inf
    steps, _, _ = coded(rng, *costs, 0.3)
    assert steps[::2].max() == 0 == steps[1::2].min()
