"""A real standby is passed over until it is promoted. `tests/interop/postgres` has the slower cases."""

import time

from harness.postgres.failover import loses_nothing, replicated
from harness.processes import wait_until


def test_a_promotion_under_load_loses_nothing_that_was_acknowledged(launch):
    with replicated() as pair:
        writer, reader = launch(database=pair.url), launch(database=pair.url)
        with loses_nothing(writer, reader):
            # Whatever were acknowledged in this second would be lost.
            pair.standby.crash()
            time.sleep(1)
            pair.primary.crash()
            pair.standby.start()

            def finds_only_a_standby():
                health = reader.http.get("/health")
                assert health.status_code == 503
                return "host 1: the server is a standby" in health.text

            wait_until(finds_only_a_standby, "the node to say why it is busy")
            pair.standby.promote()
