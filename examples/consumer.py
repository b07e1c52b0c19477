"""Prints a table's changes as JSON lines, from a point in time, and resumes where it last stopped.

    python examples/consumer.py orders --since 2026-10-23T14:00:00Z --checkpoint orders.json

It follows shards through rolls and splits, parents first, so each item's changes come in order.
An S2 stream is read the same way, as the table `s2.<basin>.<stream>`.
"""

import argparse
import json
import logging
import os
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import boto3
import botocore.config

Json = dict[str, Any]
OLDEST: Json = {"ShardIteratorType": "TRIM_HORIZON"}
# A shard's position is one of these, or the last sequence number that was handled.
BEGUN, ENDED = "begun", "ended"


class Consumer:
    """Delivers each record at least once: a page is handled first and checkpointed second."""

    def __init__(self, streams: Any, arn: str, checkpoint: Path, since: datetime | None = None) -> None:
        self.streams, self.arn, self.checkpoint = streams, arn, checkpoint
        saved = json.loads(checkpoint.read_text()) if checkpoint.exists() else {}
        # The first run's time stays in force. A later one would skip records in shards not yet begun.
        self.since: str | None = saved.pop("since", since and since.isoformat())
        self.positions: dict[str, str] = saved
        # The iterator of each shard that is being read.
        self.iterators: dict[str, str] = {}
        self.discover()

    def poll(self, handle: Callable[[Json], None]) -> bool:
        """Handles one page of each shard. Says whether that reached any record, or a shard's end."""
        has_moved = False
        for shard in list(self.iterators):
            page = self.next_page(shard)
            for record in page["Records"]:
                handle(record)
                self.positions[shard] = record["dynamodb"]["SequenceNumber"]
            # An empty page says nothing. Only the lack of an iterator ends a shard.
            if "NextShardIterator" in page:
                self.iterators[shard] = page["NextShardIterator"]
            else:
                del self.iterators[shard]
                self.positions[shard] = ENDED
                self.discover()
            if page["Records"] or shard not in self.iterators:
                has_moved = True
                self.save()
        return has_moved

    def discover(self) -> None:
        """Begins each shard whose parent has been read to its end, or is past retention."""
        parents = {shard["ShardId"]: shard.get("ParentShardId", "") for shard in self.list_shards()}
        for shard in self.positions.keys() - parents.keys() - self.iterators.keys():
            if self.positions.pop(shard) != ENDED:
                warn_of_loss(shard)
        for shard, parent in parents.items():
            is_waiting = parent in parents and self.positions.get(parent) != ENDED
            if not is_waiting and shard not in self.iterators and self.positions.get(shard) != ENDED:
                self.positions.setdefault(shard, BEGUN)
                self.iterators[shard] = self.resume(shard)

    def list_shards(self) -> Iterator[Json]:
        after: Json = {}
        while True:
            page = self.streams.describe_stream(StreamArn=self.arn, **after)["StreamDescription"]
            yield from page["Shards"]
            if "LastEvaluatedShardId" not in page:
                return
            after = {"ExclusiveStartShardId": page["LastEvaluatedShardId"]}

    def next_page(self, shard: str) -> Json:
        errors = self.streams.exceptions
        try:
            while True:
                try:
                    return dict(self.streams.get_records(ShardIterator=self.iterators[shard]))
                except errors.ExpiredIteratorException:
                    self.iterators[shard] = self.resume(shard)
                except errors.TrimmedDataAccessException:
                    self.iterators[shard] = self.skip_lost_records(shard)
        except errors.ResourceNotFoundException:
            warn_of_loss(shard)
            return {"Records": []}

    def resume(self, shard: str) -> str:
        if self.positions[shard] == BEGUN:
            at_time = {"ShardIteratorType": "AT_TIMESTAMP", "Timestamp": self.since}
            return self.iterator(shard, at_time if self.since else OLDEST)
        after = {"ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "SequenceNumber": self.positions[shard]}
        try:
            return self.iterator(shard, after)
        except self.streams.exceptions.TrimmedDataAccessException:
            return self.skip_lost_records(shard)

    def skip_lost_records(self, shard: str) -> str:
        warn_of_loss(shard)
        return self.iterator(shard, OLDEST)

    def iterator(self, shard: str, start: Json) -> str:
        return str(
            self.streams.get_shard_iterator(StreamArn=self.arn, ShardId=shard, **start)["ShardIterator"]
        )

    def save(self) -> None:
        # Renaming leaves either the old checkpoint or the new one, wherever the process is stopped.
        draft = self.checkpoint.with_name(self.checkpoint.name + ".new")
        draft.write_text(json.dumps({"since": self.since, **self.positions}))
        draft.replace(self.checkpoint)


def warn_of_loss(shard: str) -> None:
    logging.warning("%s was trimmed past this consumer, which goes on from the oldest record", shard)


def iso_time(text: str) -> datetime:
    """A time without a zone is local."""
    return datetime.fromisoformat(text.replace("Z", "+00:00")).astimezone()


def print_record(record: Json) -> None:
    print(json.dumps(record, default=str), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table")
    parser.add_argument("--since", type=iso_time, help="where to start, if there is no checkpoint yet")
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.json"))
    parser.add_argument("--follow", action="store_true", help="wait for more until the stream closes")
    parser.add_argument("--endpoint", default=os.environ.get("AWS_ENDPOINT_URL", "http://127.0.0.1:3000"))
    parser.add_argument("--region", default=os.environ.get("AWS_DEFAULT_REGION", "us-east-1"))
    args = parser.parse_args()

    # The root token is used if there is one, and otherwise any key in the usual variables.
    key_id, secret = (
        os.environ.get("AWS_ACCESS_KEY_ID", "any"),
        os.environ.get("AWS_SECRET_ACCESS_KEY", "any"),
    )
    if root_token := os.environ.get("TAILRACE_ROOT_TOKEN"):
        key_id, secret = "tailrace", root_token
    streams = boto3.client(
        "dynamodbstreams",
        endpoint_url=args.endpoint,
        region_name=args.region,
        aws_access_key_id=key_id,
        aws_secret_access_key=secret,
        # The SDK retries throttling and server errors.
        config=botocore.config.Config(retries={"mode": "standard", "total_max_attempts": 10}),
    )
    newest_first = streams.list_streams(TableName=args.table)["Streams"]
    if not newest_first:
        parser.error(f"{args.table} has no stream")
    consumer = Consumer(streams, newest_first[0]["StreamArn"], args.checkpoint, args.since)
    while consumer.iterators:
        if not consumer.poll(print_record):
            if not args.follow:
                break
            time.sleep(0.25)


if __name__ == "__main__":
    main()
