"""A small shop written on PynamoDB. All that it knows of Tailrace is the address and the credentials."""

from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest
from harness.processes import wait_until
from harness.tables import read_records
from pynamodb import attributes as a
from pynamodb.connection import Connection
from pynamodb.exceptions import PutError, TransactWriteError
from pynamodb.indexes import AllProjection, GlobalSecondaryIndex, KeysOnlyProjection, LocalSecondaryIndex
from pynamodb.models import Model
from pynamodb.transactions import TransactGet, TransactWrite

NEW_YEAR = datetime(2026, 1, 1, tzinfo=timezone.utc)


class Line(a.MapAttribute):
    sku = a.UnicodeAttribute()
    count = a.NumberAttribute()


class ByStatus(GlobalSecondaryIndex):
    class Meta:
        projection = AllProjection()

    status = a.UnicodeAttribute(hash_key=True)
    placed = a.UTCDateTimeAttribute(range_key=True)


class ByTotal(LocalSecondaryIndex):
    class Meta:
        projection = KeysOnlyProjection()

    customer = a.UnicodeAttribute(hash_key=True)
    total = a.NumberAttribute(range_key=True)


@pytest.fixture
def shop(secured_server, name):
    """The models, with their tables created."""
    access = {
        "host": secured_server.url,
        "region": "us-east-1",
        "aws_access_key_id": "tailrace",
        "aws_secret_access_key": secured_server.token,
    }

    class Product(Model):
        Meta = type("Meta", (), access | {"table_name": f"{name}-products", "tags": {"team": "shop"}})
        sku = a.UnicodeAttribute(hash_key=True)
        stock = a.NumberAttribute(default=0)
        labels = a.UnicodeSetAttribute(null=True)
        photo = a.BinaryAttribute(null=True, legacy_encoding=False)
        version = a.VersionAttribute()

    class Order(Model):
        Meta = type("Meta", (), access | {"table_name": f"{name}-orders", "stream_view_type": "NEW_IMAGE"})
        customer = a.UnicodeAttribute(hash_key=True)
        number = a.NumberAttribute(range_key=True)
        status = a.UnicodeAttribute(default="open")
        placed = a.UTCDateTimeAttribute(default=NEW_YEAR)
        total = a.NumberAttribute(default=0)
        lines = a.ListAttribute(of=Line, default=list)
        expires = a.TTLAttribute(null=True)
        by_status = ByStatus()
        by_total = ByTotal()

    assert not Product.exists()
    Product.create_table(wait=True, read_capacity_units=5, write_capacity_units=5)
    Order.create_table(wait=True, billing_mode="PAY_PER_REQUEST")
    yield SimpleNamespace(Product=Product, Order=Order, connection=Connection(**access))
    for model in (Product, Order):
        model.delete_table()
        assert not model.exists()


def test_a_product_is_saved_updated_and_guarded_by_its_version(shop):
    Product = shop.Product
    Product("mug", stock=3, labels={"new", "blue"}, photo=b"\x89PNG").save()
    mug, stale = Product.get("mug"), Product.get("mug", consistent_read=True)
    actions = [Product.stock.set(Product.stock - 1), Product.labels.delete({"new"}), Product.photo.remove()]
    mug.update(actions, condition=Product.labels.contains("blue") & Product.stock.between(1, 5))
    assert (mug.stock, mug.labels, mug.photo, mug.version) == (2, {"blue"}, None, 2)

    with pytest.raises(PutError) as refused:
        stale.save()
    assert refused.value.cause_response_code == "ConditionalCheckFailedException"
    mug.delete()
    with pytest.raises(Product.DoesNotExist):
        stale.refresh()


def test_orders_are_written_in_batches_and_found_by_key_by_index_and_by_scan(shop):
    Order = shop.Order
    with Order.batch_write() as batch:
        for number in range(120):
            placed, status = NEW_YEAR + timedelta(days=number), "paid" if number % 4 else "open"
            batch.save(
                Order(f"customer-{number % 2}", number, status=status, placed=placed, total=-number / 4)
            )

    def numbers(orders):
        return [order.number for order in orders]

    assert numbers(Order.query("customer-1", Order.number > 112, page_size=2)) == [113, 115, 117, 119]
    assert numbers(Order.by_total.query("customer-0", limit=3)) == [118, 116, 114]
    early = Order.placed < NEW_YEAR + timedelta(days=12)
    assert numbers(Order.by_status.query("open", early, scan_index_forward=False)) == [8, 4, 0]
    assert Order.count("customer-0", filter_condition=Order.status.is_in("open", "lost")) == 30
    parts = [Order.scan(Order.status.startswith("op"), segment=part, total_segments=3) for part in range(3)]
    assert sorted(sum(map(numbers, parts), [])) == list(range(0, 120, 4))
    keys = [("customer-0", number) for number in range(120)]
    assert sorted(numbers(Order.batch_get(keys))) == list(range(0, 120, 2))


def test_a_checkout_takes_stock_and_places_the_order_or_does_neither(shop):
    Product, Order = shop.Product, shop.Order
    Product("mug", stock=3).save()

    def check_out(number):
        with TransactWrite(connection=shop.connection) as transaction:
            transaction.update(Product.get("mug"), [Product.stock.add(-2)], condition=Product.stock >= 2)
            order = Order("customer", number, lines=[Line(sku="mug", count=2)])
            transaction.save(order, condition=Order.number.does_not_exist())

    check_out(1)
    with pytest.raises(TransactWriteError) as refused:
        check_out(2)
    reasons = [reason and reason.code for reason in refused.value.cancellation_reasons]
    assert reasons == [None, "ConditionalCheckFailed"]

    with TransactGet(connection=shop.connection) as transaction:
        mug, order = transaction.get(Product, "mug"), transaction.get(Order, "customer", 1)
    assert (mug.get().stock, order.get().lines[0].count, Order.count("customer")) == (1, 2, 1)


def test_the_stream_tells_the_life_of_an_order_up_to_its_expiry(shop, secured_server):
    Order = shop.Order
    order = Order("customer", 1)
    order.save()
    order.save()
    order.update([Order.lines.set(Order.lines.append([Line(sku="mug", count=1)]))])
    order.update([Order.lines[0].count.set(2), Order.expires.set(timedelta(seconds=-1))])
    wait_until(lambda: Order.count("customer") == 0, "the order to expire")

    records = read_records(secured_server, Order.describe_table()["LatestStreamArn"])
    assert [record["eventName"] for record in records] == ["INSERT", "MODIFY", "MODIFY", "REMOVE"]
    assert Order.from_raw_data(records[2]["dynamodb"]["NewImage"]).serialize() == order.serialize()
    assert records[3]["userIdentity"]["Type"] == "Service"
