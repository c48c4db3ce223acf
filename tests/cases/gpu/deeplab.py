"""torchvision's DeepLabV3 on seeded noise."""

import torch
import torch.nn.functional as F
import torchvision

torch.manual_seed(0)
model = torchvision.models.segmentation.deeplabv3_resnet50(weights_backbone=None, num_classes=21).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
for _ in range(4):
    images = torch.randn(4, 3, 256, 256, device="cuda")
    labels = torch.randint(21, (4, 256, 256), device="cuda")
    logits = model(images)["out"]  # CULPRIT
    loss = F.cross_entropy(logits, labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
