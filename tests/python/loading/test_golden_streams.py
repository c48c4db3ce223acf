"""Pins how a sample's streams are derived. Other draws need a new numerics version."""

import hashlib
import importlib.util
import json

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

GOLDEN = {
    "numerics version": 1,
    "python": "e66adc3e51f83959",
    "numpy": "0e0e6efafb57f5bb",
    "torch": "db586aa0924262a9",
    "kept python": "b42eaebfd7011e0b",
    "kept torch": "3f52a658986e565e",
    "kept pcg": "c91051bce8dd8922",
    "kept philox": "e886db1178827e93",
    "kept legacy": "b145157362f8d35e",
    "unseeded": "414dfa292e80f122",
    "collate": "588d539a213dd443",
}

# Raw words, since a library may change how it makes a distribution from them.
SCRIPT = """
    import json, random
    import numpy as np, torch
    from torch.utils.data import DataLoader
    from samebits import _launch
    from samebits.torch.loading import passes

    def torch_word(generator=None):
        return torch.empty((), dtype=torch.int32).random_(generator=generator).item()

    class Words:
        def __init__(self):
            self.python, self.torch = random.Random(1), torch.Generator().manual_seed(2)
            self.pcg, self.philox = np.random.PCG64(3), np.random.Philox(4)
            self.legacy = np.random.RandomState(5)

        def __len__(self):
            return 8

        def __getitem__(self, index):
            return {
                "python": random.getrandbits(32),
                "numpy": np.random.bytes(4).hex(),
                "torch": torch_word(),
                "kept python": self.python.getrandbits(32),
                "kept torch": torch_word(self.torch),
                "kept pcg": self.pcg.random_raw(),
                "kept philox": self.philox.random_raw(),
                "kept legacy": self.legacy.bytes(4).hex(),
                "unseeded": np.random.default_rng().bit_generator.random_raw(),
            }

    def collate(samples):
        return [*samples, {"collate": random.getrandbits(32)}]

    def draws(loader):
        return [sample for batch in loader for sample in batch]

    random.seed(6), np.random.seed(7), torch.manual_seed(8)
    loader = DataLoader(Words(), 2, sampler=[5, 0, 5], collate_fn=collate)
    samples = draws(loader) + draws(loader)  # with fresh seeds, and then with the loader's
    passes.data_parallel_rank = 3
    samples += draws(loader)
    for _ in range(2):  # only the count of passes tells these apart
        loader.generator = torch.Generator().manual_seed(9)
        samples += draws(loader)
    print(json.dumps([_launch.numerics_version(), samples]))
"""


def test_the_streams_are_those_of_this_numerics_version(launch):
    version, samples = json.loads(launch.run(launch.write(SCRIPT)).stdout)
    digests = {}
    for name in dict.fromkeys(name for sample in samples for name in sample):
        words = [sample[name] for sample in samples if name in sample]
        assert len(set(words)) == len(words), name
        digests[name] = hashlib.sha256(json.dumps(words).encode()).hexdigest()[:16]
    assert {"numerics version": version} | digests == GOLDEN
