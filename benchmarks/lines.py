"""The JSON lines that the routing jobs read, and the digests by which their outputs are compared."""

import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from random import Random

KEYS = ("red", "green", "black")
BAD = "incompatible"
"""Stands for the key of the lines that are not JSON."""

FILE_NAME = "input.jsonl"

Digests = dict[str, str]


def small(folder: Path, count: int) -> Digests:
    """Lines of about 50 bytes."""
    return _write(folder, count, _small_members)


def many_keys(folder: Path, count: int) -> Digests:
    """Small lines, with a key for every twenty."""
    return _write(folder, count, _small_members, keys=[f"key{n}" for n in range(-(-count // 20))])


def many_files(folder: Path, count: int) -> Digests:
    """Small lines, twenty to a file."""
    return _write(folder, count, _small_members, names=[f"{n:09}.jsonl" for n in range(-(-count // 20))])


def big(folder: Path, count: int) -> Digests:
    """Lines whose payloads have about 500 bytes."""
    random = Random(2)
    orders = [_order(random) for _ in range(10_000)]
    return _write(folder, count, lambda random: random.choice(orders))


def wide(folder: Path, count: int) -> Digests:
    """Payloads of about 2 KB: 100 members, and one that is 20 levels deep."""
    random = Random(3)
    deep = '{"inner":[' * 10 + "1" + "]}" * 10
    bodies = [
        "".join(f'"column{n}":{random.randrange(10**6)},' for n in range(100)) + f'"deep":{deep}'
        for _ in range(1000)
    ]
    return _write(folder, count, lambda random: random.choice(bodies))


def long(folder: Path, count: int) -> Digests:
    """Lines of 100 KB to 1 MB, which are mostly one string."""
    return _write(
        folder, count, lambda random: f'"blob":"{random.randbytes(random.randint(50_000, 500_000)).hex()}"'
    )


def digest(lines: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(line)
    return digest.hexdigest()


def read(folder: Path) -> Iterator[bytes]:
    """The lines of all the files in a folder."""
    for path in sorted(folder.iterdir()):
        with path.open("rb") as file:
            yield from file


def _small_members(random: Random) -> str:
    return f'"data":{random.randrange(1000)}'


def _write(
    folder: Path,
    count: int,
    members: Callable[[Random], str],
    keys: Sequence[str] = KEYS,
    names: Sequence[str] = (FILE_NAME,),
) -> Digests:
    """Writes numbered lines, one in a thousand of them bad, and returns what routing them must give."""
    random, numbers = Random(1), iter(range(count))
    outputs = defaultdict(hashlib.sha256)
    # GetFile waits for a fresh file to settle.
    an_hour_ago = time.time() - 3600
    for name in names:
        with (folder / name).open("wb") as file:
            for number in islice(numbers, -(-count // len(names))):
                key, value = random.choice(keys), f'{{"id":{number},{members(random)}}}'
                line = f'{{"type":"{key}","payload":{value}}}'
                if random.random() < 0.001:
                    key, line = BAD, "{BAD ROW !!! " + line[1:]
                    value = line
                file.write(f"{line}\n".encode())
                outputs[key].update(f"{value}\n".encode())
        os.utime(folder / name, (an_hour_ago, an_hour_ago))
    # Otherwise it would be written back while the first contender runs.
    os.sync()
    return {key: output.hexdigest() for key, output in outputs.items()}


def _order(random: Random) -> str:
    """Members of every JSON type, written the way that the peers which re-serialise would write them."""

    def word() -> str:
        return "".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=random.randint(3, 9)))

    order = {
        "time": 1_700_000_000_000 + random.randrange(10**10),
        "session": random.randbytes(16).hex(),
        "user": {"name": word(), "email": f"{word()}@example.com", "verified": random.random() < 0.5},
        "items": [{"sku": word(), "count": random.randint(1, 20)} for _ in range(random.randint(1, 3))],
        "total": random.randrange(100, 100_000) / 100,
        "coupon": None,
        "tags": [word() for _ in range(3)],
        "note": " ".join(word() for _ in range(30)),
    }
    return json.dumps(order, separators=(",", ":"))[1:-1]
