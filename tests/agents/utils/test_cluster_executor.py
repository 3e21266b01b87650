"""The executor of a Dask cluster whose scheduler and worker run in this process."""

import pytest
from distributed import Client, LocalCluster
from distributed.comm.core import CommClosedError

from agents.utils.cluster import connect_cluster


def test_task_errors_propagate_and_a_failed_fetch_is_a_lost_connection(monkeypatch):
    async def fail_to_gather(*arguments, **options):
        raise CommClosedError("connection reset by peer")

    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster,
        connect_cluster(cluster.scheduler_address) as workers,
    ):
        assert workers.executor.submit(divmod, 7, 2).result(timeout=60) == (3, 1)
        with pytest.raises(ZeroDivisionError):
            workers.executor.submit(divmod, 7, 0).result(timeout=60)
        monkeypatch.setattr(Client, "_gather", fail_to_gather)
        with pytest.raises(ConnectionError, match="lost the connection to the Dask scheduler"):
            workers.executor.submit(int).result(timeout=10)
