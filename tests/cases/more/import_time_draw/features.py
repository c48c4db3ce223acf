import torch
from torch import nn

FREQUENCIES = torch.randn(16, 16)  # CULPRIT


class FourierFeatures(nn.Module):
    def forward(self, x):
        angles = x @ FREQUENCIES
        return torch.cat([angles.sin(), angles.cos()], -1)
