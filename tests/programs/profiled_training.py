"""Trains a small network under PyTorch's profiler: `profiled_training.py STEPS LAYERS TRACE`.

Each step stalls for 2 ms in the annotation `load batch`.
"""

import sys
import time

import torch
from torch.profiler import ProfilerActivity, profile, record_function


def main(steps: int, layers: int, trace: str) -> None:
    """Warms up for one step, then records `steps` more."""
    blocks = [part for _ in range(layers) for part in (torch.nn.Linear(256, 256), torch.nn.ReLU())]
    model = torch.nn.Sequential(*blocks).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    with profile(
        activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA],
        schedule=torch.profiler.schedule(wait=0, warmup=1, active=steps, repeat=1),
        on_trace_ready=lambda done: done.export_chrome_trace(trace),
        record_shapes=True,
        profile_memory=True,
    ) as profiler:
        for _ in range(steps + 1):
            with record_function("load batch"):
                time.sleep(0.002)
                batch = torch.ones(64, 256)
            with record_function("forward"):
                loss = model(batch.cuda()).square().mean()
            with record_function("backward"):
                optimizer.zero_grad()
                loss.backward()
            optimizer.step()
            loss.item()
            profiler.step()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
