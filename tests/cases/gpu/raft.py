"""torchvision's RAFT on seeded noise."""

import torch
import torchvision

torch.manual_seed(0)
model = torchvision.models.optical_flow.raft_small().cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
for _ in range(4):
    before, after = torch.randn(2, 2, 3, 256, 320, device="cuda")
    truth = torch.randn(2, 2, 256, 320, device="cuda")
    flows = model(before, after)  # CULPRIT
    loss = sum((flow - truth).abs().mean() for flow in flows)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
