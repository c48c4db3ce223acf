from __future__ import annotations

from functools import partial

import torch.nn.functional as F

from cases.pool import of_images
from cases.workload import BF16, Cases

IMAGES = (16, 64, 256, 256)
reflect = partial(of_images, F.pad, mode="reflect")
replicate = partial(of_images, F.pad, mode="replicate")

CASES: Cases = {
    "reflection pad bwd": partial(reflect, IMAGES, pad=[3] * 4),
    "replication pad bwd": partial(replicate, IMAGES, pad=[3] * 4),
}

MORE_CASES: Cases = {
    "replication pad odd bwd": partial(replicate, (17, 61, 251, 263), pad=[2, 3, 1, 4]),
    "reflection pad bwd bf16": partial(reflect, IMAGES, pad=[3] * 4, **BF16),
    "reflection pad bwd nhwc": partial(reflect, IMAGES, pad=[1] * 4, nhwc=True),
    "reflection pad odd bwd": partial(reflect, (32, 259, 37, 45), pad=[1, 2, 0, -1]),
    "reflection pad 1d bwd": partial(reflect, (32, 64, 16000), pad=[512, 512]),
    "replication pad 3d bwd": partial(replicate, (8, 32, 48, 48, 48), pad=[1] * 6),
    "replication pad wide bwd": partial(replicate, (16, 64, 32, 32), pad=[64] * 4),
}

TINY_CASES: Cases = {"reflection pad bwd": partial(reflect, (1, 2, 4, 4), pad=[1] * 4)}
