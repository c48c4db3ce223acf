"""torchvision's Mask R-CNN on seeded noise."""

import torch
import torchvision


def target():
    corners = torch.rand(4, 2, device="cuda") * 160
    boxes = torch.cat([corners, corners + 32 + torch.rand(4, 2, device="cuda") * 100], 1)
    masks = torch.randint(2, (4, 320, 320), dtype=torch.uint8, device="cuda")
    return {"boxes": boxes, "labels": torch.randint(1, 5, (4,), device="cuda"), "masks": masks}


torch.manual_seed(0)
model = torchvision.models.detection.maskrcnn_resnet50_fpn(
    weights_backbone=None, num_classes=5, min_size=320
).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
for _ in range(4):
    images, targets = list(torch.rand(2, 3, 320, 320, device="cuda")), [target(), target()]
    losses = model(images, targets)  # CULPRIT
    optimizer.zero_grad()
    sum(losses.values()).backward()
    optimizer.step()
