"""PartiQL through boto3, on the real hosts. The rules are tested in handler/tests/tables/partiql."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError
from harness.tables import create_table, index, read_records


@pytest.fixture
def server(secured_server):
    return secured_server


@pytest.fixture
def db(server):
    return server.aws("dynamodb")


@pytest.fixture
def stream(db, name):
    """The stream of the table `name`, which holds the orders 0 to 4 of `ann`."""
    by_state = [index("by-state", "state", "id")]
    arn = create_table(db, name, {"who": "S", "id": "N"}, {"state": "S"}, GlobalSecondaryIndexes=by_state)
    insert = f"INSERT INTO \"{name}\" VALUE {{'who': 'ann', 'id': ?, 'state': 'open', 'total': 10}}"
    statements = [{"Statement": insert, "Parameters": [{"N": str(number)}]} for number in range(5)]
    assert db.batch_execute_statement(Statements=statements)["Responses"] == [{"TableName": name}] * 5
    return arn


def pages(db, **request):
    while True:
        page = db.execute_statement(**request)
        yield [int(item["id"]["N"]) for item in page["Items"]]
        if "NextToken" not in page:
            return
        request["NextToken"] = page["NextToken"]


def test_statements_write_read_and_leave_their_records(server, db, name, stream):
    order = "WHERE who = 'ann' AND id = ?"
    paid = db.execute_statement(
        Statement=f'UPDATE "{name}" SET state = ?, receipt = ? {order} RETURNING MODIFIED NEW *',
        Parameters=[{"S": "paid"}, {"B": b"\0\xff"}, {"N": "2"}],
    )
    assert paid["Items"] == [{"state": {"S": "paid"}, "receipt": {"B": b"\0\xff"}}]
    db.execute_statement(Statement=f'DELETE FROM "{name}" {order}', Parameters=[{"N": "0"}])
    with pytest.raises(db.exceptions.DuplicateItemException):
        db.execute_statement(Statement=f"INSERT INTO \"{name}\" VALUE {{'who': 'ann', 'id': 1}}")

    newest = f'SELECT id FROM "{name}"."by-state" WHERE state = \'open\' ORDER BY id DESC'
    assert list(pages(db, Statement=newest, Limit=2)) == [[4, 3], [1]]
    events = [record["eventName"] for record in read_records(server, stream)]
    assert events == ["INSERT"] * 5 + ["MODIFY", "REMOVE"]


def test_concurrent_transactions_never_overdraw(server, db, name, stream):
    def move(client):
        update = f"UPDATE \"{name}\" SET total = total {{}} WHERE who = 'ann' AND id = {{}}"
        texts = [update.format("- 1", "0 AND total > 0"), update.format("+ 1", 1)]
        try:
            client.execute_transaction(TransactStatements=[{"Statement": text} for text in texts])
        except client.exceptions.TransactionCanceledException as error:
            return [reason["Code"] for reason in error.response["CancellationReasons"]]
        return "moved"

    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(move, [db] * 16))
    assert (outcomes.count("moved"), outcomes.count(["ConditionalCheckFailed", "None"])) == (10, 6)
    reads = [{"Statement": f"SELECT total FROM \"{name}\" WHERE who = 'ann' AND id = {n}"} for n in (0, 1)]
    totals = [{"Item": {"total": {"N": total}}} for total in ("0", "20")]
    assert db.execute_transaction(TransactStatements=reads)["Responses"] == totals


def test_the_deepest_statements_fit_the_stack(db, name, stream):
    deep = "size(" * 31 + "state" + ")" * 31
    with pytest.raises(ClientError, match="operand type: N"):
        db.execute_statement(Statement=f'SELECT * FROM "{name}" WHERE {deep} = 1')
    # Each bracket changes between AND and OR, so none can be merged with the next.
    opening = "".join(f"(total {'> 0 AND' if level % 2 else '< 0 OR'} " for level in range(147))
    where = f"WHERE who = 'ann' AND id = 3 AND {opening} {{}} {')' * 147}"
    select = f'SELECT * FROM "{name}" {where}'
    assert list(pages(db, Statement=select.format("total = 10"))) == [[3]]
    with pytest.raises(ClientError, match="Too many decomposed read operations"):
        db.execute_statement(Statement=select.format("id = 3"))
    value = "if_not_exists(absent, " * 32 + "[" * 31 + "1" + "]" * 31 + ")" * 32
    db.execute_statement(Statement=f"UPDATE \"{name}\" SET v = {value} WHERE who = 'ann' AND id = 3")
    db.execute_statement(Statement=f'DELETE FROM "{name}" {where.format("total = 10")}')


@pytest.mark.parametrize(("access", "table_suffix"), [("read", ""), ("write", "-other")])
def test_a_key_reaches_no_further_through_statements(server, db, name, stream, access, table_suffix):
    scope = {"id": name, "tables": {"exact": name + table_suffix}, "access": access}
    key = server.http.post("/_tailrace/keys", json=scope).raise_for_status().json()
    narrow = server.aws("dynamodb", key["access_key_id"], key["secret_access_key"])
    order = "WHERE who = 'ann' AND id = 1"
    read = f'SELECT id FROM "{name}" {order}'
    denied = [
        f"INSERT INTO \"{name}\" VALUE {{'who': 'bob', 'id': 1}}",
        f'UPDATE "{name}" SET total = 0 {order}',
        f'FROM "{name}" {order} REMOVE total',
        f'DELETE FROM "{name}" {order}',
    ]
    if table_suffix:
        denied.append(read)
    else:
        assert list(pages(narrow, Statement=read)) == [[1]]
    for text in denied:
        with pytest.raises(ClientError, match="AccessDeniedException"):
            narrow.execute_statement(Statement=text)
        with pytest.raises(ClientError, match="AccessDeniedException"):
            narrow.execute_transaction(TransactStatements=[{"Statement": text}])
        [response] = narrow.batch_execute_statement(Statements=[{"Statement": text}])["Responses"]
        assert response["Error"]["Code"] == "AccessDenied"
    assert len(read_records(server, stream)) == 5
