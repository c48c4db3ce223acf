"""Records what PyTorch computes."""
