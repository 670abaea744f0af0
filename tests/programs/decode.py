"""A small transformer generates a token at a time, bound by its launches. Prints a step's median nanoseconds."""

import statistics
import time

import torch

WIDTH = 256
VOCABULARY = 1000
CONTEXT = 16


def main() -> None:
    torch.set_grad_enabled(False)
    layers = [torch.nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH) for _ in range(6)]
    embed, score = torch.nn.Embedding(VOCABULARY, WIDTH), torch.nn.Linear(WIDTH, VOCABULARY)
    model = torch.nn.Sequential(embed, *layers, score).cuda().eval()
    tokens = torch.zeros(CONTEXT, 1, dtype=torch.long).cuda()
    steps = []
    for _ in range(100):
        start = time.perf_counter_ns()
        token = model(tokens)[-1:].argmax(-1)
        tokens = torch.cat([tokens[1:], token])
        token.item()
        steps.append(time.perf_counter_ns() - start)
    print(f"decode {statistics.median(steps):.0f} ns")


main()
