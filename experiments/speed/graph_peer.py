"""PyTorch at its best on a GPU: our packed shape, with the whole step as one CUDA graph.

Without a GPU it takes the same step eagerly, which serves only to test this file.
"""

import itertools
from collections.abc import Callable

import numpy as np
import torch
import transformers

from speed import ours
from speed.turns import Pause
from speed.workload import Workload

_IGNORED = -100


def _epoch(workload: Workload) -> tuple[list[tuple[int, torch.Tensor]], int]:
    """Packs one epoch before the clock starts: ids, positions, segments and labels, in rows."""
    from debias_jax.training.batching import Batcher

    setup, _ = ours.prepare(workload, early_exit=False)
    batcher = Batcher.plan(
        setup.sampler, setup.config, setup.objective.network, devices=1, cpu=False
    )
    batches = []
    for step in range(setup.sampler.steps_per_epoch):
        examples = setup.sampler.examples(step)
        inputs, targets, *_ = batcher(examples)
        (segments,) = inputs.segments
        mask = np.asarray(targets.mask, bool).ravel()
        tags = np.asarray(targets.gold)[..., 0].ravel()
        labels = np.full(np.size(segments), _IGNORED)
        labels[np.asarray(inputs.first_subwords, int).ravel()[mask]] = tags[mask]
        rows = [
            np.reshape(a, batcher.blocks[0])
            for a in (inputs.ids, inputs.positions, segments, labels)
        ]
        batches.append((len(examples), torch.from_numpy(np.stack(rows))))
    return batches, len(setup.manifest.tags)


def _captured(step: Callable[[], None]) -> Callable[[], None]:
    # Capture needs the optimiser's state and the libraries' workspaces to exist already.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def train(workload: Workload, pause: Pause) -> None:
    """Trains until the process is ended."""
    gpu = torch.cuda.is_available()
    device = "cuda" if gpu else "cpu"
    batches, tags = _epoch(workload)
    model = transformers.BertForTokenClassification.from_pretrained(
        workload.encoder, num_labels=tags
    )
    model.to(device).train()
    optimiser = torch.optim.AdamW(
        model.parameters(), workload.learning_rate, fused=True, capturable=gpu
    )
    slot = batches[0][1].to(device, copy=True)

    def step() -> None:
        ids, positions, segments, labels = slot
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=gpu, cache_enabled=False):
            loss = model(
                ids,
                attention_mask=segments[:, None, :, None] == segments[:, None, None, :],
                token_type_ids=torch.zeros_like(ids),
                position_ids=positions,
                labels=labels,
            ).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimiser.step()

    take = _captured(step) if gpu else step
    feed = itertools.cycle([(count, b.pin_memory() if gpu else b) for count, b in batches])
    while True:
        sentences = 0
        for count, batch in itertools.islice(feed, workload.turn):
            slot.copy_(batch, non_blocking=True)
            take()
            sentences += count
        if gpu:
            torch.cuda.synchronize()
        pause(sentences)
