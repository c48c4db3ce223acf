import struct

import numpy as np
import pytest
import torch
from kernel_testing import each_device
from torch._subclasses import FakeTensorMode
from torch.testing._internal.two_tensor import TwoTensor

import samebits


def philox7(words, key):
    a, b, c, d = words
    low, high = key & 0xFFFFFFFF, key >> 32
    for _ in range(7):
        first, second = 0xD2511F53 * a, 0xCD9E8D57 * c
        a, b, c, d = (second >> 32) ^ b ^ low, second % 2**32, (first >> 32) ^ d ^ high, first % 2**32
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return a, b, c, d


def digest_as_documented(array):
    data = array.tobytes() + bytes(-array.nbytes % 16)
    code = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}[array.dtype.kind]
    header = [(code, 8 * array.itemsize, array.ndim, 0), *((size, 0, 0, 0) for size in array.shape)]
    blocks = [*enumerate(struct.iter_unpack("<4I", data)), *enumerate(header, 2**63)]
    parts = [philox7(words, key) for key, words in blocks]
    return "".join(f"{sum(words) % 2**32:08x}" for words in zip(*parts, strict=True))


@each_device
@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float32", "int64", "complex128"])
@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (5, 7), (3, 33, 17)])
def test_matches_its_definition_in_any_layout(device, dtype, shape):
    array = np.asarray(np.random.default_rng(0).integers(0, 100, shape)).astype(dtype)
    expected = digest_as_documented(array)
    assert samebits.digest(array) == expected
    assert samebits.digest(np.broadcast_to(array, shape)) == expected
    tensor = torch.tensor(array, device=device)
    assert samebits.digest(tensor) == expected
    assert samebits.digest(torch.stack([tensor, tensor], -1)[..., 1]) == expected


def test_sees_what_sums_and_xors_miss():
    x = torch.arange(64.0)
    swapped_blocks = torch.cat([x[4:8], x[:4], x[8:]])
    two_signs = x * torch.tensor([1, -1] + [1] * 3 + [-1] + [1] * 58)
    variants = [x, x.flip(0), swapped_blocks, two_signs, x.view(8, 8), x.view(torch.int32), x.copysign(x - 1)]
    variants += [torch.zeros(size) for size in range(6)]
    assert len(set(map(samebits.digest, variants))) == len(variants)


@each_device
def test_models_count_their_parameters_and_buffers_in_order(device):
    model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3))
    before = samebits.digest(model)
    assert samebits.digest(model.to(device)) == samebits.digest(list(model.state_dict().values())) == before
    assert samebits.digest(list(model.state_dict().values())[::-1]) != before
    model[1].running_var[0] += 1e-6
    assert samebits.digest(model) != before


def test_lazy_views_and_sparse_tensors_count_by_value():
    z = torch.tensor([1 + 2j, 3 - 4j], requires_grad=True)
    assert samebits.digest(z.conj()) == samebits.digest(torch.tensor([1 - 2j, 3 + 4j]))
    assert samebits.digest(torch.eye(3).to_sparse()) != samebits.digest(torch.eye(3).flip(0).to_sparse())


def test_a_gradient_of_zeros_without_memory_counts_by_value():
    weight = torch.ones(3, requires_grad=True)
    weight.sgn().sum().backward()
    assert weight.grad._is_zerotensor()
    assert samebits.digest(weight.grad) == samebits.digest(torch.zeros(3))


def test_optimizers_and_unusual_tensors():
    model = torch.nn.Linear(2, 2)
    assert len({samebits.digest(torch.optim.Adam(model.parameters(), lr=lr)) for lr in (0.1, 0.1, 0.2)}) == 2
    for make in [
        lambda x: TwoTensor(x, x.clone())[1:],
        lambda x: x.view(1, 1, 1, 1, 1, 1, 1, 2, 2),
        lambda x: x.numpy()[3],
    ]:
        x = torch.arange(4.0)
        assert samebits.digest(make(x)) == samebits.digest(make(x.clone())) != samebits.digest(make(x + 1))


def test_tensors_without_values_are_refused():
    for tensor in (torch.empty(4, device="meta"), FakeTensorMode().from_tensor(torch.ones(4))):
        with pytest.raises(TypeError, match="cannot read the values"):
            samebits.digest(tensor[1:])


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match="not str"):
        samebits.digest("weights.pt")
