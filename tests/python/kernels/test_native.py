"""The overrides that are written in C: what they hand to stock, and what they leave behind."""

import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from kernel_testing import assert_same_exception, bits, each_device, enabled, needs_gpu, reaching

from samebits import ops
from samebits._patches import Patches
from samebits.torch.kernels import _bad_indices

aten = torch.ops.aten


@each_device
def test_no_tensor_outlives_a_call_that_is_served_or_refused(device):
    grad, x = torch.ones(1, 2, 2, 2, 4, device=device)[..., ::2], torch.ones(1, 2, 4, 4, 4, device=device)
    with reaching("avg_pool_backward"):
        result = aten.avg_pool3d_backward(grad, x, [2], [], [0], False, True, 3)
        with pytest.raises(RuntimeError):
            aten.avg_pool3d_backward(grad, x, [2], [], [0], False, True, 0)
    storages = [weakref.ref(each.untyped_storage()) for each in (grad, x, result)]
    del grad, x, result
    gc.collect()
    assert [storage() for storage in storages] == [None] * 3


@pytest.mark.parametrize("needs_input_grad", [False, True])
def test_stock_serves_a_refused_call_with_both_results(needs_input_grad):
    tensors = torch.randn(1, 2, 3, 3), torch.randn(1, 2, 4, 4), torch.rand(1, 3, 3, 2)
    arguments = (*tensors, 1, 0, False, [needs_input_grad, True])
    with enabled():
        ours = aten.grid_sampler_2d_backward(*arguments)
    torch.testing.assert_close(ours, aten.grid_sampler_2d_backward(*arguments), rtol=0, atol=0)


def test_a_backward_pass_raises_stocks_type_of_error():
    class Integers(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, grad: aten._adaptive_avg_pool2d_backward(grad.int(), grad.int()))

    assert_same_exception(lambda: Integers.apply(torch.ones(1, 2, 2, requires_grad=True)).sum().backward())


def test_a_function_mode_does_not_see_the_fallback():
    seen = []

    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    x = torch.ones(1, 2, 4, dtype=torch.complex64)
    with enabled(), Watching():
        aten.reflection_pad1d_backward.default(x, x, [0, 0])
    assert seen == [aten.reflection_pad1d_backward.default]


@each_device
@pytest.mark.parametrize("padding_idx", [-1, 0, 3])
def test_embedding_takes_any_layout(device, padding_idx):
    grad, ids = torch.randn(4, 6, 10, device=device), torch.randint(5, (4, 6), device=device)
    for each_grad, each_ids in [
        (grad, ids.int()),
        (grad[:, ::2], ids[:, ::2]),
        (grad[:, :3], ids[:, :3]),
        (grad[..., ::2].transpose(0, 1), ids.T),
        (grad[:1, :1, :1].expand(4, 6, 10), ids[:1].expand(4, 6)),
        (grad[0, 0], ids[0, 0]),
        (grad[:0], ids[:0]),
        (grad[..., :0], ids),
    ]:
        table = grad.new_zeros(5, each_grad.shape[-1])
        rows = each_grad.reshape(each_ids.numel(), table.shape[1])
        expected = ops.scatter_rows(table, rows, each_ids.flatten(), include_target=False)
        if padding_idx >= 0:
            expected[padding_idx] = 0
        with reaching("scatter_rows"):
            ours = aten.embedding_dense_backward(each_grad, each_ids, 5, padding_idx, False)
        assert ours.shape == expected.shape and (not ours.numel() or bits(ours) == bits(expected))


def test_a_tensor_that_is_copied_on_write_is_written_alone():
    original = torch.zeros(3)
    lazy = torch._lazy_clone(original)
    with reaching("scatter_rows"):
        lazy.index_add_(0, torch.tensor([1]), torch.ones(1))
    assert (original.tolist(), lazy.tolist()) == ([0, 0, 0], [0, 1, 0])


@needs_gpu
def test_a_bad_index_in_c_raises_at_the_step():
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)
    grad, ids = torch.ones(2, 4, device="cuda"), torch.tensor([1, 9], device="cuda")
    with enabled():
        assert aten.embedding_dense_backward(grad, ids, 3, -1, False).sum(1).tolist() == [0, 4, 0]
        with pytest.raises(_bad_indices.BadIndexError, match="embedding"):
            optimizer.step()
        optimizer.step()


def test_a_step_awaits_the_forward_pass_and_the_backward_pass_before(monkeypatch):
    """With a mock for the GPU."""
    log, used = [], []

    class Event:
        def record(self, stream):
            log.append("record")

        def synchronize(self):
            log.append("wait")

    def take_devices():
        return [(0, used.pop())] if used else []

    for name in ("_streams", "_awaited", "_devices", "_used_in_forward", "_used_in_backward"):
        monkeypatch.setattr(_bad_indices, name, type(getattr(_bad_indices, name))())
    monkeypatch.setattr(_bad_indices._kernels, "take_indexing_devices", take_devices)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda device: 0, raising=False)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: None)
    monkeypatch.setattr(torch.cuda, "Event", Event)
    weight = torch.zeros(1, requires_grad=True)
    weight.register_hook(lambda grad: (log.append("backward"), used.append(0), grad)[-1])
    optimizer, patches = torch.optim.SGD([weight], lr=1), Patches()
    _bad_indices.install(patches)
    try:
        used.append(0)
        F.relu(weight).backward()
        optimizer.step()
        assert log == ["record", "backward", "wait", "record"]
        optimizer.step()
        optimizer.step()
        assert log[4:] == ["wait"]
        log.clear()
        used.append(7)  # another stream
        F.relu(weight).backward()
        optimizer.step()
        assert log == ["backward", "record", "wait", "record"]
    finally:
        patches.undo()
