"""Tables through boto3, on the real hosts. The rules themselves are tested in handler/tests/tables."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import boto3
import pytest
from boto3.dynamodb.conditions import Attr, Key
from botocore.exceptions import ClientError
from harness.processes import wait_until
from harness.tables import create_table, index, read_records


@pytest.fixture
def db(server):
    return server.aws("dynamodb")


@pytest.fixture
def table(server, db, name):
    """A table of boto3's resource layer, with the key `pk` and `sk`."""
    create_table(db, name, {"pk": "S", "sk": "N"})
    session = boto3.Session("tailrace", server.token, region_name="us-east-1")
    table = session.resource("dynamodb", endpoint_url=server.url, config=db.meta.config).Table(name)
    table.wait_until_exists()
    return table


def test_32_clients_that_each_add_1_a_hundred_times_leave_3200_records_in_order(server, db, name):
    arn = create_table(db, name, {"pk": "S"})

    def count(client):
        update = {"UpdateExpression": "ADD n :one", "ExpressionAttributeValues": {":one": {"N": "1"}}}
        answers = [
            client.update_item(TableName=name, Key={"pk": {"S": "hot"}}, ReturnValues="UPDATED_NEW", **update)
            for _ in range(100)
        ]
        return [int(answer["Attributes"]["n"]["N"]) for answer in answers]

    # The clients do not retry, so one refusal fails the test.
    with ThreadPoolExecutor(32) as pool:
        seen = sum(pool.map(count, [server.aws("dynamodb") for _ in range(32)]), [])

    assert db.get_item(TableName=name, Key={"pk": {"S": "hot"}})["Item"]["n"] == {"N": "3200"}
    assert sorted(seen) == list(range(1, 3201))
    changes = [record["dynamodb"] for record in read_records(server, arn)]
    assert [int(change["NewImage"]["n"]["N"]) for change in changes] == list(range(1, 3201))
    assert [change.get("OldImage") for change in changes[1:]] == [
        change["NewImage"] for change in changes[:-1]
    ]


def test_concurrent_transfers_are_never_seen_half_done(server, db, name):
    arn = create_table(db, name, {"pk": "N"})
    accounts = [{"TableName": name, "Key": {"pk": {"N": str(number)}}} for number in range(4)]

    def pay(account, amount):
        values = {":amount": {"N": str(amount)}}
        return {
            "Update": {**account, "UpdateExpression": "ADD n :amount", "ExpressionAttributeValues": values}
        }

    def transfer(number):
        payer, payee = accounts[number % 4], accounts[(number + 1 + number % 3) % 4]
        db.transact_write_items(TransactItems=[pay(payer, -number), pay(payee, number)])
        found = db.transact_get_items(TransactItems=[{"Get": account} for account in accounts])["Responses"]
        return sum(int(got["Item"]["n"]["N"]) for got in found if got)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(transfer, range(1, 81))) == {0}
    assert len(read_records(server, arn)) == 160


def test_every_type_round_trips_and_arithmetic_is_exact(table):
    key = {"pk": "é", "sk": Decimal("-1e-130")}
    item = key | {"n": Decimal("9" * 37 + ".8"), "b": b"\0\xff", "t": True, "z": None, "s": ""}
    item |= {"ss": {"a", "b"}, "ns": {1, Decimal("0.5")}, "bs": {b"a"}, "l": [1, [{}]], "m": {"a": {"b": []}}}
    table.put_item(Item=item)
    table.update_item(Key=key, UpdateExpression="ADD n :n", ExpressionAttributeValues={":n": Decimal("0.1")})
    assert table.get_item(Key=key)["Item"] == item | {"n": Decimal("9" * 37 + ".9")}


def test_the_batch_writer_the_condition_builders_and_the_paginators_work(db, table):
    with table.batch_writer() as batch:
        for number in range(-30, 30):
            batch.put_item(Item={"pk": "a", "sk": number, "tags": {f"mod{number % 3}"}})

    page = table.query(
        KeyConditionExpression=Key("pk").eq("a") & Key("sk").between(-10, 10),
        FilterExpression=Attr("tags").contains("mod0") & ~Attr("name").exists() | Attr("tags").size().gt(1),
        ScanIndexForward=False,
    )
    assert [item["sk"] for item in page["Items"]] == [9, 6, 3, 0, -3, -6, -9]
    pages = db.get_paginator("scan").paginate(TableName=table.name, PaginationConfig={"PageSize": 7})
    assert [int(item["sk"]["N"]) for page in pages for item in page["Items"]] == list(range(-30, 30))


def test_errors_reach_the_client_with_their_members(db, name):
    create_table(db, name, {"pk": "S"})
    put = {"TableName": name, "Item": {"pk": {"S": "a"}}, "ConditionExpression": "attribute_not_exists(pk)"}
    db.put_item(**put)
    put["ReturnValuesOnConditionCheckFailure"] = "ALL_OLD"

    with pytest.raises(db.exceptions.ConditionalCheckFailedException) as failed:
        db.put_item(**put)
    assert failed.value.response["Item"] == put["Item"]
    with pytest.raises(db.exceptions.TransactionCanceledException, match="ConditionalCheckFailed") as failed:
        db.transact_write_items(TransactItems=[{"Put": put}])
    assert failed.value.response["CancellationReasons"][0]["Item"] == put["Item"]
    with pytest.raises(ClientError, match="does not support the operation CreateBackup"):
        db.create_backup(TableName=name, BackupName="nightly")


@pytest.mark.once_per_host
def test_the_deepest_expressions_fit_the_stack_of_the_component(db, name):
    create_table(db, name, {"pk": "S"})
    key = {"TableName": name, "Key": {"pk": {"S": "a"}}}
    db.update_item(**key, ConditionExpression="(" * 149 + "a <> b" + " AND a <> b)" * 149)
    db.update_item(**key, ConditionExpression="NOT " * 160 + "a <> b")
    db.update_item(**key, UpdateExpression="SET a = " + "if_not_exists(a, " * 31 + "pk" + ")" * 31)
    for opening in ["(", "size(", "NOT "]:
        with pytest.raises(ClientError, match="too many nesting levels"):
            db.update_item(**key, ConditionExpression=opening * 800 + "a = b")


@pytest.mark.once_per_host
def test_the_deepest_values_fit_the_stack_of_the_component(server, db, name):
    create_table(db, name, {"pk": "S"})
    item = {"pk": {"S": "a"}, "v": {"N": "1"}}
    for _ in range(31):
        item["v"] = {"M": {"m": item["v"]}}
    db.transact_write_items(
        ClientRequestToken=name, TransactItems=[{"Put": {"TableName": name, "Item": item}}]
    )
    key, path = {"TableName": name, "Key": {"pk": item["pk"]}}, "v" + ".m" * 31
    condition = {
        "ConditionExpression": "NOT " * 160 + "v = :v",
        "ExpressionAttributeValues": {":v": item["v"]},
    }
    db.update_item(**key, UpdateExpression=f"SET {path} = {path}", ReturnValues="UPDATED_OLD", **condition)
    assert db.get_item(**key, ProjectionExpression=f"pk, {path}")["Item"] == item

    target = {"x-amz-target": "DynamoDB_20120810.TransactWriteItems"}
    for opening, closing in [('{"L":[', "]}"), ('{"M":{"m":', "}}"), ("[", "]")]:
        for levels in [60, 120, 2000]:
            value = opening * levels + '{"N":"1"}' + closing * levels
            put = f'{{"Put":{{"TableName":"{name}","Item":{{"v":{value}}}}}}}'
            request = f'{{"Other":{value},"ClientRequestToken":"deep","TransactItems":[{put}]}}'
            assert server.http.post("/", content=request, headers=target).status_code == 400


@pytest.mark.once_per_host
def test_requests_of_very_many_values_fit_in_memory_or_are_refused(server, db, name):
    create_table(db, name, {"pk": "S"})

    def send(operation, **request):
        target = {"x-amz-target": f"DynamoDB_20120810.{operation}"}
        return server.http.post("/", content=json.dumps(request, separators=",:"), headers=target)

    def puts(count, element, length):
        items = [{"pk": {"S": str(key)}, "l": {"L": [element] * length}} for key in range(count)]
        return {"TransactItems": [{"Put": {"TableName": name, "Item": item}} for item in items]}

    small_map, in_list = {"M": {"a": {"S": ""}}}, {"ComparisonOperator": "IN"}
    for token, request in enumerate([puts(10, {"N": "1"}, 59_000), puts(3, small_map, 49_000)]):
        assert send("TransactWriteItems", ClientRequestToken=f"{name}-{token}", **request).text == "{}"
    for operation, request, expected in [
        ("TransactWriteItems", puts(10, small_map, 70_000), "more than 1200000 JSON values"),
        ("UpdateTable", {"GlobalSecondaryIndexUpdates": [{}] * 1_000_000}, "more than 10000 JSON values"),
        (
            "Scan",
            {"TableName": name, "ScanFilter": {"a": in_list | {"AttributeValueList": [{}] * 599_000}}},
            "is empty",
        ),
    ]:
        answer = send(operation, **request)
        assert (answer.status_code, expected in answer.text) == (400, True), answer.text


def test_the_largest_transaction_and_the_longest_keys_fit_the_store(server, db, name):
    indexes = [index("reversed", "sk", "long")]
    arn = create_table(db, name, {"pk": "S", "sk": "S"}, {"long": "S"}, GlobalSecondaryIndexes=indexes)
    key = {"pk": {"S": "p" * 2048}, "long": {"S": "l" * 1024}}
    for letter in "ab":
        items = [key | {"sk": {"S": str(sk) * 1024}, "v": {"S": letter * 405_000}} for sk in range(10)]
        db.transact_write_items(TransactItems=[{"Put": {"TableName": name, "Item": item}} for item in items])

    pages = db.get_paginator("scan").paginate(TableName=name, IndexName="reversed")
    assert sorted(pages.search("Items[]"), key=lambda item: item["sk"]["S"]) == items
    assert [record["dynamodb"]["NewImage"] for record in read_records(server, arn)[10:]] == items


def test_a_new_index_becomes_active_with_no_call_to_the_sweep(table):
    with table.batch_writer() as batch:
        for number in range(300):
            batch.put_item(Item={"pk": str(number), "sk": number, "owner": f"worker-{number % 2}"})
    table.update(
        AttributeDefinitions=[
            {"AttributeName": "owner", "AttributeType": "S"},
            {"AttributeName": "sk", "AttributeType": "N"},
        ],
        GlobalSecondaryIndexUpdates=[{"Create": index("by-owner", "owner", "sk")}],
    )

    def is_active():
        table.reload()
        return table.global_secondary_indexes[0]["IndexStatus"] == "ACTIVE"

    wait_until(is_active, "the backfill")
    owned = table.query(IndexName="by-owner", KeyConditionExpression=Key("owner").eq("worker-1"))["Items"]
    assert [item["sk"] for item in owned] == list(range(1, 300, 2))


def test_an_expired_item_goes_by_itself_and_its_record_can_be_read_over_both_apis(server, db, name):
    arn = create_table(db, name, {"pk": "S"})
    db.update_time_to_live(TableName=name, TimeToLiveSpecification={"Enabled": True, "AttributeName": "exp"})
    db.put_item(TableName=name, Item={"pk": {"S": "a"}, "exp": {"N": str(int(time.time()) - 1)}})
    wait_until(lambda: db.scan(TableName=name)["Count"] == 0, "the item to expire")

    records = read_records(server, arn)
    identity = {"PrincipalId": "dynamodb.amazonaws.com", "Type": "Service"}
    assert [record.get("userIdentity") for record in records] == [None, identity]
    pushed = server.http.get(
        f"/v1/streams/{name}/records?seq_num=0", headers={"s2-basin": "dynamodb-streams"}
    )
    bodies = [json.loads(record["body"]) for record in pushed.json()["records"]]
    assert [body["eventID"] for body in bodies] == [record["eventID"] for record in records]


@pytest.mark.once_per_host
def test_the_calls_that_tools_make_on_connecting_are_answered(db, server):
    [endpoint] = db.describe_endpoints()["Endpoints"]
    assert endpoint == {"Address": f"127.0.0.1:{server.port}", "CachePeriodInMinutes": 1440}
    assert db.describe_limits()["TableMaxReadCapacityUnits"] == 40_000
    assert db.list_backups()["BackupSummaries"] == []
    with pytest.raises(db.exceptions.GlobalTableNotFoundException):
        db.describe_global_table(GlobalTableName="absent")


def test_a_posted_init_file_seeds_a_table_and_a_reset_goes_back_to_it(start_server):
    server = start_server(test_mode=True)
    db, items = server.aws("dynamodb"), [{"id": {"N": str(number)}} for number in range(300)]
    table = {
        "TableName": "seeded",
        "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "N"}],
        "BillingMode": "PAY_PER_REQUEST",
        "Items": items,
    }
    for created in [1, 0]:
        counts = server.http.post("/_tailrace/apply?initial", json={"tables": [table]}).json()
        assert counts == {"created": created, "updated": 0, "unchanged": 1 - created}
    db.put_item(TableName="seeded", Item=items[0] | {"changed": {"BOOL": True}})
    db.put_item(TableName="seeded", Item={"id": {"N": "-1"}})

    server.http.post("/_tailrace/reset").raise_for_status()
    assert sorted(db.scan(TableName="seeded")["Items"], key=lambda item: int(item["id"]["N"])) == items
