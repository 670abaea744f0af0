"""Loops with no ranges, whose step has to be found from the GPU's work: `unannotated.py CASE [STEPS]`."""

import sys
from collections.abc import Callable


def decoder(attention: str) -> Callable[[], object]:
    """GPT-2 makes a token in each step. With `sdpa`, cuDNN compiles a kernel for each new length."""
    import torch
    import transformers

    config = transformers.GPT2Config(n_layer=6, attn_implementation=attention)
    model = transformers.GPT2LMHeadModel(config).half().cuda().eval()
    token, cache = torch.zeros(1, 1, dtype=torch.long).cuda(), None

    def step() -> None:
        nonlocal token, cache
        with torch.no_grad():
            output = model(token, past_key_values=cache, use_cache=True)
        token, cache = output.logits[:, -1].argmax(-1, keepdim=True), output.past_key_values
        token.item()

    return step


def jax_trainer() -> Callable[[], object]:
    """The first step compiles. Each takes its batch from NumPy and reads its loss."""
    import jax
    import numpy

    def loss(weights: jax.Array, batch: jax.Array) -> jax.Array:
        return jax.numpy.mean(jax.numpy.tanh(jax.numpy.tanh(batch @ weights) @ weights) ** 2)

    update = jax.jit(lambda weights, batch: (weights - 0.01 * jax.grad(loss)(weights, batch), loss(weights, batch)))
    weights = jax.numpy.ones((1024, 1024)) / 1024

    def step() -> None:
        nonlocal weights
        weights, value = update(weights, numpy.random.rand(256, 1024).astype("float32"))
        float(value)

    return step


def main(case: str, steps: str = "205") -> None:
    """Runs `decode_eager`, `decode_sdpa` or `jax`."""
    step = jax_trainer() if case == "jax" else decoder(case.removeprefix("decode_"))
    for _ in range(int(steps)):
        step()


if __name__ == "__main__":
    main(*sys.argv[1:])
