"""Event source mappings deliver to functions: through boto3, restarts, several nodes and bad endpoints."""

import json
import time

import pytest
from harness.functions import Functions, deliver_until
from harness.machine import free_port
from harness.processes import wait_until
from harness.tables import create_table


@pytest.fixture
def functions():
    with Functions() as functions:
        yield functions


def map_table(server, *names, **members):
    """Makes the table `things` and a mapping to each function, and returns their UUIDs."""
    arn = create_table(server.aws("dynamodb"), "things", {"k": "S"})
    create = server.aws("lambda").create_event_source_mapping
    return [
        create(EventSourceArn=arn, FunctionName=name, StartingPosition="TRIM_HORIZON", **members)["UUID"]
        for name in names
    ]


def write(server, numbers, **more):
    tables = server.aws("dynamodb")
    for n in numbers:
        tables.put_item(TableName="things", Item={"k": {"S": str(n % 5)}, "n": {"N": str(n)}} | more)


def numbers(records):
    return [int(record["dynamodb"]["NewImage"]["n"]["N"]) for record in records]


def result(server, uuid):
    return server.aws("lambda").get_event_source_mapping(UUID=uuid)["LastProcessingResult"]


def assert_whole_and_in_order(records, count):
    """Repeats are allowed, but no change may come before an earlier one of its key has."""
    firsts = list(dict.fromkeys(numbers(records)))
    for key in range(5):
        assert [n for n in firsts if n % 5 == key] == list(range(key, count, 5))


def test_a_signed_client_manages_a_mapping_that_delivers_through_a_split(start_server, functions):
    server = start_server(lambda_endpoint=functions.url, test_mode=True, root_token="a-root-token")
    server.http.post(
        "/_tailrace/apply", json={"basins": [{"name": "my-basin", "streams": [{"name": "failed"}]}]}
    )

    def poisoned(records):
        if 13 in numbers(records):
            raise ValueError("unlucky")

    functions.behaviour["f"] = poisoned
    [uuid] = map_table(
        server,
        "f",
        ParallelizationFactor=3,
        BisectBatchOnFunctionError=True,
        MaximumRetryAttempts=1,
        DestinationConfig={"OnFailure": {"Destination": "s2://my-basin/failed"}},
        Tags={"team": "a"},
    )
    write(server, range(20))
    server.http.post("/_tailrace/shards", json={"table": "things", "action": "split"}).raise_for_status()
    # Large enough that an event cannot be sent in one write.
    write(server, range(20, 30), text={"S": "x" * 300_000})
    deliver_until(server, lambda: len(set(numbers(functions.records("f")))) == 30, "every change")
    assert_whole_and_in_order(functions.records("f"), 30)
    failed = server.http.get("/v1/streams/failed/records?seq_num=0", headers={"s2-basin": "my-basin"}).json()
    assert [numbers(json.loads(json.loads(r["body"])["payload"])["Records"]) for r in failed["records"]] == [
        [13]
    ]
    assert (
        f'tailrace_mapping_abandoned_batches_total{{mapping="{uuid}",function="f",table="things"}} 1'
        in server.http.get("/metrics").text
    )

    api = server.aws("lambda")
    [mapping] = api.list_event_source_mappings(FunctionName="f")["EventSourceMappings"]
    assert {record["eventSourceARN"] for record in functions.records("f")} == {mapping["EventSourceArn"]}
    assert api.list_tags(Resource=mapping["EventSourceMappingArn"])["Tags"] == {"team": "a"}
    assert api.update_event_source_mapping(UUID=uuid, Enabled=False)["State"] == "Disabled"
    with pytest.raises(api.exceptions.InvalidParameterValueException, match="TumblingWindowInSeconds"):
        api.update_event_source_mapping(UUID=uuid, TumblingWindowInSeconds=1)
    api.delete_event_source_mapping(UUID=uuid)
    with pytest.raises(api.exceptions.ResourceNotFoundException, match="does not exist"):
        api.get_event_source_mapping(UUID=uuid)


@pytest.mark.once_per_host
def test_a_function_that_hangs_or_redirects_holds_up_no_other_and_no_sweep(start_server, functions):
    server = start_server(lambda_endpoint=functions.url)
    functions.behaviour["hangs"] = functions.hang
    functions.behaviour["moved"] = lambda _: (
        307,
        {"location": f"{functions.url}/2015-03-31/functions/other/invocations"},
    )
    hangs, moved, _ = map_table(server, "hangs", "moved", "fine")
    for count in 1, 2, 3:
        write(server, [count])
        deliver_until(server, lambda: len(functions.records("fine")) == count, "the sound function")  # noqa: B023
    deliver_until(server, lambda: "status 307" in result(server, moved), "the redirect to be reported")
    # Longer than a lease, which must be renewed meanwhile.
    time.sleep(7)
    server.sweep()
    assert (len(functions.batches["hangs"]), functions.batches["other"]) == (1, [])
    functions.released.set()
    deliver_until(
        server, lambda: result(server, hangs) == "OK" and len(functions.records("hangs")) == 3, "the rest"
    )
    assert numbers(functions.records("hangs")) == [1, 2, 3]


@pytest.mark.once_per_host
def test_a_function_that_crashes_spends_a_retry_and_one_that_is_not_there_does_not(start_server, functions):
    def crash(_records):
        raise ConnectionAbortedError

    functions.behaviour["f"] = crash
    for endpoint, cause, abandoned in (
        (functions.url, "connection broke", 1),
        (f"http://127.0.0.1:{free_port()}", "did not answer", 0),
    ):
        server = start_server(lambda_endpoint=endpoint)
        [uuid] = map_table(server, "f", MaximumRetryAttempts=0)
        write(server, [0])
        deliver_until(server, lambda: cause in result(server, uuid), "the failure")  # noqa: B023
        assert (
            f'table="things"}} {abandoned}\n# HELP tailrace_mapping_lag' in server.http.get("/metrics").text
        )


@pytest.mark.once_per_host
def test_a_batch_that_was_under_way_at_a_crash_comes_again(start_server, functions):
    server = start_server(lambda_endpoint=functions.url)
    [uuid] = map_table(server, "f")
    write(server, [0])
    deliver_until(server, lambda: result(server, uuid) == "OK", "the first batch")
    functions.behaviour["f"] = functions.hang
    write(server, [1])
    deliver_until(server, lambda: len(functions.batches["f"]) == 2, "the second batch")
    server.kill()
    functions.behaviour.clear()
    write(server.start(), [2])
    deliver_until(server, lambda: 2 in numbers(functions.records("f")), "the rest")
    assert numbers(functions.records("f")) == [0, 1, 1, 2]


def test_a_shutdown_waits_for_a_running_function_and_repeats_nothing(launch, functions):
    server = launch(lambda_endpoint=functions.url)
    functions.behaviour["f"] = lambda _: time.sleep(0.3)
    map_table(server, "f")
    write(server, [0])
    wait_until(lambda: functions.batches["f"], "the first batch")
    assert server.stop() == 0
    write(server.start(), [1])
    wait_until(lambda: len(functions.batches["f"]) == 2, "the second batch")
    assert numbers(functions.records("f")) == [0, 1]


def test_nodes_share_a_mapping_and_take_it_over(launch, postgres, functions):
    options = {"database": postgres.new_database(), "lambda_endpoint": functions.url, "shard_roll_secs": 1}
    nodes = [launch(**options) for _ in range(2)]
    [uuid] = map_table(nodes[0], "f", BatchSize=3)
    for n in range(20):
        write(nodes[n % 2], [n])
    wait_until(
        lambda: len(functions.records("f")) >= 20 and result(nodes[0], uuid) == "OK", "the first changes"
    )
    assert numbers(functions.records("f")) == list(range(20))
    # One of the two kills hits the node that has the lease.
    for dying, living, count in [(0, 1, 30), (1, 0, 40)]:
        nodes[dying].kill()
        write(nodes[living], range(count - 10, count))
        wait_until(lambda: count - 1 in numbers(functions.records("f")), "a takeover")  # noqa: B023
        nodes[dying].start()
    assert_whole_and_in_order(functions.records("f"), 40)
