"""A PyTorch training loop with a slow data loader. With `--profiler`, under PyTorch's own profiler too."""

import contextlib
import sys
import time

import torch
from torch.cuda import nvtx


def load_batch() -> torch.Tensor:
    time.sleep(0.02)
    return torch.randn(256, 1024)


def main() -> None:
    model = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 1)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    with torch.profiler.profile() if "--profiler" in sys.argv else contextlib.nullcontext():
        for _ in range(40):
            with nvtx.range("step"):
                with nvtx.range("loader"):
                    batch = load_batch()
                with nvtx.range("forward"):
                    loss = model(batch.cuda()).square().mean()
                with nvtx.range("backward"):
                    loss.backward()
                with nvtx.range("optimizer"):
                    optimizer.step()
                    optimizer.zero_grad()
        torch.cuda.synchronize()


main()
