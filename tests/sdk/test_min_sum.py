import numpy as np

from stegokit.coding import ldpc, min_sum


def test_each_message_is_the_scaled_minimum_of_the_other_bits(rng):
    incoming = rng.integers(-9, 10, size=(6, 200, 3), dtype=np.int8)
    belief, message = min_sum.update(incoming.copy())
    for bit in range(len(incoming)):
        others = np.delete(incoming, bit, axis=0).astype(int)
        weakest = np.abs(others).min(0)
        assert np.array_equal(message[bit], np.sign(others).prod(0) * (weakest - (weakest + 6) // 8))
    assert np.array_equal(belief, incoming + message)


def test_sum_product_takes_only_what_min_sum_leaves(rng, monkeypatch):
    calls, slow = [], ldpc._sum_product
    monkeypatch.setattr(ldpc, "_sum_product", lambda incoming: calls.append(1) or slow(incoming))
    data = rng.bytes(4000)
    signs = 1 - 2 * ldpc.encode(data, 64_000).astype(np.float32)
    for deviation, needed in ((0.7, False), (0.88, True)):
        llrs = 2 * (signs + deviation * rng.standard_normal(len(signs), np.float32)) / deviation**2
        assert ldpc.decode(llrs, len(data)) == data
        assert bool(calls) == needed
