import logging
from contextlib import closing

from tasks.cluster import Cluster
from tasks.worker_logs import logging_to, receiving


def test_a_workers_record_reaches_the_stage_that_gave_it_the_work(caplog, wait_for):
    caplog.set_level(logging.INFO)
    with receiving(logging.getLogger("run")), closing(Cluster(workers=1)) as cluster:
        with logging_to(logging.getLogger("stage")):
            cluster.run(logging.getLogger("senone.anything").warning, "100%s sure", "%")
        wait_for(lambda: ("stage", logging.WARNING, "Worker 0: 100% sure") in caplog.record_tuples)
    assert any(name == "run" and "Started as process" in text for name, _, text in caplog.record_tuples)
