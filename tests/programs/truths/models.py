"""Loops around torchvision's and transformers' models, with random weights: `echo FORM | models.py CASE`.

`turns.h` describes the exchange and the timing.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise

import torch
from torch.cuda.nvtx import range as nvtx_range

Step = Callable[[], object]
Forms = dict[str, Step]


def resnet_upload() -> Forms:
    """Classifies batches that come from pageable memory, or from pinned memory."""
    import torchvision

    model = torchvision.models.resnet18().cuda().eval().requires_grad_(False)
    pageable = torch.rand(64, 3, 224, 224)
    pinned = pageable.pin_memory()

    def step(batch: torch.Tensor) -> None:
        with nvtx_range("upload"):
            pictures = batch.cuda(non_blocking=True)
        with nvtx_range("forward"):
            labels = model(pictures).argmax(1)
        labels.cpu()

    return {"flawed": lambda: step(pageable), "fixed": lambda: step(pinned)}


def eager_or_graph(forward: Step) -> Forms:
    """A forward pass and a wait. Fixed, the pass is a CUDA graph, captured at its first use."""
    graphs: list[torch.cuda.CUDAGraph] = []

    def replay() -> None:
        if not graphs:
            graphs.append(torch.cuda.CUDAGraph())
            with torch.cuda.graph(graphs[0]):
                forward()
        graphs[0].replay()

    def step(run: Step) -> None:
        with nvtx_range("forward"):
            run()
        torch.cuda.synchronize()

    return {"flawed": lambda: step(forward), "fixed": lambda: step(replay)}


def resnet_latency() -> Forms:
    """Classifies one picture at a time."""
    import torchvision

    model = torchvision.models.resnet18().cuda().eval().requires_grad_(False)
    picture = torch.rand(1, 3, 224, 224).cuda()
    return eager_or_graph(lambda: model(picture))


def bert_latency() -> Forms:
    """Encodes one sentence at a time."""
    import transformers

    config = transformers.BertConfig(num_hidden_layers=6, attn_implementation="eager")
    with torch.device("cuda"):
        model = transformers.BertModel(config).half().eval().requires_grad_(False)
        tokens = torch.randint(config.vocab_size, (1, 128))
    # The whole model would also make a mask, in a way that a graph cannot capture.
    return eager_or_graph(lambda: model.encoder(model.embeddings(input_ids=tokens)))


def vit_preprocess() -> Forms:
    """Resizes and normalises each batch on the host, or keeps the result."""
    import torchvision

    with torch.device("cuda"):
        model = torchvision.models.vit_b_32().eval().requires_grad_(False)
    transform = torchvision.models.ViT_B_32_Weights.DEFAULT.transforms()
    photos = torch.randint(256, (16, 3, 300, 400), dtype=torch.uint8)
    batch = torch.empty(16, 3, 224, 224).pin_memory()

    def step(is_cached: bool) -> None:
        if not is_cached:
            with nvtx_range("preprocess"):
                for index, photo in enumerate(photos):
                    batch[index] = transform(photo)
        with nvtx_range("forward"):
            labels = model(batch.cuda(non_blocking=True)).argmax(1)
        labels.cpu()

    return {"flawed": lambda: step(False), "fixed": lambda: step(True)}


def resnet_training() -> Forms:
    """Trains, and reads the loss before each backward pass, or does not."""
    import torchvision

    model = torchvision.models.resnet18(num_classes=10).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    pictures, labels = torch.rand(64, 3, 224, 224).cuda(), torch.randint(10, (64,)).cuda()

    def step(reads_loss: bool) -> None:
        loss = torch.nn.functional.cross_entropy(model(pictures), labels)
        if reads_loss:
            with nvtx_range("log"):
                loss.item()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return {"flawed": lambda: step(True), "fixed": lambda: step(False)}


def time_loop(step: Step, steps: int = 25, warm_up: int = 5) -> None:
    """Prints a loop's step and its whole time in nanoseconds."""

    def run(count: int) -> list[int]:
        starts = [time.perf_counter_ns()]
        for _ in range(count):
            with nvtx_range("step"):
                step()
            starts.append(time.perf_counter_ns())
        torch.cuda.synchronize()
        return starts

    run(warm_up)
    starts = run(steps)
    end = time.perf_counter_ns()
    median = statistics.median_high(after - before for before, after in pairwise(starts))
    whole = end - starts[0]
    print(whole // steps if end - starts[-1] > 2 * median else median, whole, flush=True)


def main(case: str) -> None:
    """Loads the libraries' kernels with one step, then takes turns."""
    torch.set_num_threads(1)
    cases = [resnet_upload, resnet_latency, bert_latency, vit_preprocess, resnet_training]
    forms = {each.__name__: each for each in cases}[case]()
    forms["flawed"]()
    torch.cuda.synchronize()
    print("ready", os.getpid(), flush=True)
    for form in sys.stdin:
        time_loop(forms[form.strip()])


if __name__ == "__main__":
    main(sys.argv[1])
