"""Twenty steps that finish, and then an index that is out of range on the GPU."""

import torch

table = torch.ones(1024, 1024, device="cuda")
for _ in range(20):
    with torch.cuda.nvtx.range("step"):
        (table @ table).sum().item()
with torch.cuda.nvtx.range("lookup"):
    rows = table[torch.tensor([5000], device="cuda")]
rows.sum().item()
