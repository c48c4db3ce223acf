import sys

import interrupting
import numpy as np
import torch
import torch._dynamo  # which each fork's optimizer would import
from torch_data import Samples, loss_of, make_net, seed_all

import samebits

DEVICE = sys.argv[2]


def train(run):
    seed_all()
    net, samples, mixer = make_net().to(DEVICE), Samples(), np.random.default_rng()
    optimizer = torch.optim.Adam(net.parameters())
    options = {"num_workers": run.workers, "persistent_workers": run.workers == 2}
    loader = torch.utils.data.DataLoader(samples, 4, shuffle=True, generator=torch.Generator(), **options)
    validation = torch.utils.data.DataLoader(Samples(3), 2)
    first_epoch = seen = 0
    if run.checkpoint:
        saved = torch.load(run.checkpoint, weights_only=True)
        net.load_state_dict(saved["net"])
        optimizer.load_state_dict(saved["optimizer"])
        first_epoch = saved["epoch"]
        if run.is_exact:
            samebits.load_state_dict(saved["samebits"])

    def save(epoch):
        parts = {"net": net.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}
        torch.save(parts | {"samebits": samebits.state_dict()}, run.folder / "last.pt")
        run.saved(run.folder / "last.pt")

    for epoch in range(first_epoch, 3):
        for batch in loader:
            optimizer.zero_grad()
            loss_of(net, batch["x"].to(DEVICE) * mixer.random()).backward()
            optimizer.step()
            seen += len(batch["x"])
            save(epoch)
        with torch.no_grad():
            net[0].bias += sum(batch["x"].sum() for batch in validation) / 100
        save(epoch + 1)
    assert samples.loads == (0 if run.workers else seen), "skipped samples were loaded"
    return samebits.digest(net)


interrupting.interrupt(train)
