"""A Lambda function that makes a shipment for each paid order. It runs unchanged on AWS."""

from typing import Any

import boto3

Json = dict[str, Any]
tables = boto3.client("dynamodb")


def handler(event: Json, context: object) -> Json:
    for record in event["Records"]:
        change = record["dynamodb"]
        try:
            ship(change["NewImage"])
        except Exception as error:
            print(f"cannot ship {change['Keys']['id']['S']}: {error!r}", flush=True)
            # The mapping tries again from this record, so those after it are left alone.
            return {"batchItemFailures": [{"itemIdentifier": change["SequenceNumber"]}]}
    return {"batchItemFailures": []}


def ship(order: Json) -> None:
    """A record may come twice, and writing the same item again does no harm."""
    tables.put_item(TableName="shipments", Item={"id": order["id"], "address": order["address"]})
    print(f"shipped {order['id']['S']} to {order['address']['S']}", flush=True)
