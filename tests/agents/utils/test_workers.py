"""Order and laziness of the task mapping functions."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from agents.utils.workers import (
    PENDING_TASKS_PER_WORKER,
    Workers,
    create_serial_workers,
    map_chunks,
    map_tasks,
)


@pytest.mark.parametrize(
    ("thread_count", "max_pending"), [(1, 1), (2, 2 * PENDING_TASKS_PER_WORKER)]
)
def test_tasks_are_created_lazily(thread_count, max_pending):
    task_count = 20
    created_indices = []

    def create_tasks():
        for index in range(task_count):
            created_indices.append(index)
            yield partial(int, index)

    with ThreadPoolExecutor(thread_count) as executor:
        results = map_tasks(Workers(executor, thread_count), create_tasks())
        assert not created_indices
        for index in range(task_count):
            assert next(results) == index
            assert len(created_indices) == min(index + max_pending, task_count)


def test_chunks_are_lists_in_item_order():
    results = map_chunks(create_serial_workers(), lambda chunk: [chunk], [0, 1, 2, 3, 4], 2)
    assert list(results) == [[0, 1], [2, 3], [4]]
