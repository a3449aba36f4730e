"""Starts `debias-jax serve` on loopback and loads it with many clients at once.

    python experiments/load_test.py --model=RUN [--clients=32] [--requests=5000]

Each client masks, posts and restores, and sends its next request as soon as it has an answer. Every
answer is compared with a local Tagger's. Exits with 1 if one is wrong or lost, or if the server's
memory grows. Memory is read from /proc, so it needs Linux.
"""

import argparse
import contextlib
import os
import random
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from debias_jax import Client, InputError, PersonalDB, Record, Tagger

UTTERANCES = (
    "call {listed}",
    "tell {listed} that i will be {number} minutes late",
    "ask {unlisted} to meet {listed} in lisbon at {number}",
    "did {unlisted} send me the {number} photos from last weekend",
    "set the heating to {number} degrees",
)
# Between the end of the first fifth of the requests and the end of the last.
MOST_GROWTH = 0.05
# Another batch shape sums in another order, which moves a score's last digits.
SCORE_TOLERANCE = 1e-3


@contextlib.contextmanager
def server(model: str, token: str) -> Iterator[tuple[str, int]]:
    """Yields a ready server's URL and process id."""
    command = [sys.executable, "-m", "debias_jax", "serve", f"--model={model}", "--port=0"]
    environment = os.environ | {"DEBIAS_JAX_TOKEN": token}
    with (
        # The server logs each request.
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment
        ) as process,
    ):
        try:
            assert process.stdout is not None
            if not (ready := process.stdout.readline()):
                sys.exit("The server did not start.")
            yield ready.split()[-1], process.pid
        finally:
            process.terminate()
            process.wait()
            log.seek(0)
            sys.stderr.writelines(line for line in log if "status=200" not in line)


def megabytes(pid: int) -> float:
    resident_pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def workload(count: int, type: str) -> tuple[PersonalDB, list[str]]:
    """Returns a list of 1,000 names, and texts varied enough to show a swapped answer."""
    rng = random.Random(0)

    def name() -> str:
        syllables = range(rng.randint(3, 5))
        return "".join(rng.choice("bdklmnrstvz") + rng.choice("aeiou") for _ in syllables)

    db, names = PersonalDB(), [name() for _ in range(1000)]
    for listed in names:
        db.add(listed, type)
    return db, [
        rng.choice(UTTERANCES).format(
            listed=rng.choice(names), unlisted=name(), number=rng.randint(2, 59)
        )
        for _ in range(count)
    ]


def same(got: Record, expected: Record) -> bool:
    return len(got.entities) == len(expected.entities) and all(
        (a.start, a.end, a.type, a.candidates) == (b.start, b.end, b.type, b.candidates)
        and abs((a.score or 0) - (b.score or 0)) <= SCORE_TOLERANCE
        for a, b in zip(got.entities, expected.entities, strict=True)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", required=True, help="a run trained with masked entities")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--requests", type=int, default=5000)
    options = parser.parse_args()

    tagger = Tagger.load(options.model)
    types = tagger.placeholder_types
    if not types or options.requests < 5:
        parser.error("give a model that has placeholders, and at least 5 requests")
    db, texts = workload(options.requests, "PER" if "PER" in types else types[0])
    expected = list(tagger.tag_all(texts, personal_db=db))

    token = secrets.token_urlsafe()
    with (
        server(options.model, token) as (url, pid),
        Client(url, db, token=token, timeout=60) as client,
    ):

        def send(text: str) -> tuple[Record | None, float]:
            start = time.perf_counter()
            try:
                return client.tag(text), time.perf_counter() - start
            except (OSError, InputError) as error:
                print(error, file=sys.stderr)
                return None, time.perf_counter() - start

        results, memory, start = [], [], time.perf_counter()
        fifths = {len(texts) * fifth // 5 for fifth in range(1, 6)}
        with ThreadPoolExecutor(options.clients) as pool:
            for result in pool.map(send, texts):
                results.append(result)
                if len(results) in fifths:
                    memory.append(megabytes(pid))
        rate = len(texts) / (time.perf_counter() - start)
        alone = statistics.median(send(text)[1] for text in texts[:200])
        start = time.perf_counter()
        batched = list(client.tag_all(texts))
        batched_rate = len(texts) / (time.perf_counter() - start)

    answers = [answer for answer, _ in results]
    lost = answers.count(None)
    wrong = sum(a is not None and not same(a, e) for a, e in zip(answers, expected, strict=True))
    wrong += sum(not same(a, e) for a, e in zip(batched, expected, strict=True))
    percentiles = statistics.quantiles([1000 * seconds for _, seconds in results], n=100)
    rows = {
        "Clients, requests": f"{options.clients}, {len(texts):,}",
        "Entities expected": f"{sum(len(record.entities) for record in expected):,}",
        "Wrong, lost answers": f"{wrong}, {lost}",
        "p50, p99": f"{percentiles[49]:.0f} ms, {percentiles[98]:.0f} ms",
        "Requests a second": f"{rate:.0f}",
        "Server's memory after each fifth": ", ".join(f"{size:.0f}" for size in memory) + " MB",
        "p50 of one client alone": f"{1000 * alone:.1f} ms",
        "Texts a second of one client's tag_all": f"{batched_rate:.0f}",
    }
    print("| Measure | Result |\n|---|---|")
    for label, value in rows.items():
        print(f"| {label} | {value} |")
    return int(bool(wrong or lost) or memory[-1] > (1 + MOST_GROWTH) * memory[0])


if __name__ == "__main__":
    sys.exit(main())
