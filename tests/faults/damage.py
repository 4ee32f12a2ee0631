"""Ways to damage an index. Each is given its path, and changes the files in place."""

import os
from contextlib import suppress

PAGE = 4096


def _overwrite(path, at, data):
    with suppress(FileNotFoundError), open(path, "r+b") as file:
        file.seek(at)
        file.write(data)


def _pages(path, rng):
    return rng.choices(range(0, path.stat().st_size or 1, PAGE), k=rng.choice([1, 3, 20]))


def random_pages(path, rng):
    for at in _pages(path, rng):
        _overwrite(path, at, rng.randbytes(PAGE))


def zeroed_pages(path, rng):
    for at in _pages(path, rng):
        _overwrite(path, at, bytes(PAGE))


def cut_short(path, rng):
    os.truncate(path, int(path.stat().st_size * rng.choice([0, rng.random(), rng.random()])))


def garbage(path, rng):
    _overwrite(path, 0, rng.randbytes(path.stat().st_size))


def deleted(path, rng):
    path.unlink()


def garbage_in_the_log(path, rng):
    (log := path.with_name(f"{path.name}-wal")).touch()
    _overwrite(log, int(log.stat().st_size * rng.random() ** 2), rng.randbytes(20 * PAGE))


def log_cut_short(path, rng):
    (log := path.with_name(f"{path.name}-wal")).touch()
    cut_short(log, rng)


def log_deleted(path, rng):
    path.with_name(f"{path.name}-wal").unlink(missing_ok=True)


WAYS = (random_pages, zeroed_pages, cut_short, garbage, deleted)
WAYS += (garbage_in_the_log, log_cut_short, log_deleted)
