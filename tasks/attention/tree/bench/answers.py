"""Holds the engine's attention against a sum for each position. Kernels round differently, so within a tolerance."""

import argparse

import torch
from attention import attend

parser = argparse.ArgumentParser()
parser.add_argument("--device", required=True)
device = parser.parse_args().device

torch.manual_seed(0)
query, key, value = torch.randn(3, 1, 1, 32, 64)
rows = [(key[0, 0, : at + 1] @ query[0, 0, at] / 8).softmax(0) @ value[0, 0, : at + 1] for at in range(32)]
found = attend(query.to(device), key.to(device), value.to(device))[0, 0].cpu()
print("agrees:", torch.allclose(found, torch.stack(rows), atol=1e-2))
