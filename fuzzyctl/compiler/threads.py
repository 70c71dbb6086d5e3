"""Running kernels on several cores. They release the GIL, so plain threads serve."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

from fuzzyctl.errors import FuzzyctlError

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_THREADS = 512


def thread_count(threads: int | None = None) -> int:
    """The number of `threads` asked for, or else that of the cores this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise FuzzyctlError(f"threads is {threads}", "Give 1 or more.")
    return threads


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Starting a thread takes as long as a small job. A forked process has no threads, and so needs its own pool."""
    return ThreadPoolExecutor(_MOST_THREADS, "fuzzyctl")


def in_parallel(function: Callable[[Job], Result], jobs: Iterable[Job], threads: int | None = None) -> list[Result]:
    """The results of a `function` on the `jobs`, in their order, from at most `threads` threads.

    Keep each job well under a second: Ctrl-C waits for those that run.
    """
    waiting, results = deque(enumerate(jobs)), dict[int, Result]()

    def work() -> None:
        try:
            while job := _next(waiting):
                results[job[0]] = function(job[1])
        finally:
            # After an error or Ctrl-C, the other threads stop too.
            waiting.clear()

    count = len(waiting)
    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(thread_count(threads), count) - 1)]
    try:
        work()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[position] for position in range(count)]


def _next(waiting: deque[tuple[int, Job]]) -> tuple[int, Job] | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
