from samebits import _kernels


def kernel_calls() -> dict[str, dict[str, int]]:
    """How often each op has run in this process, by path: "reference", "simd" or "cuda"."""
    return _kernels.call_counts()
