"""Prints a table's changes as JSON lines, from a point in time, and resumes where it last stopped.

    python examples/consumer.py orders --since 2026-10-23T14:00:00Z --checkpoint orders.json

An S2 stream is read the same way, as the table `s2.<basin>.<stream>`.
"""

import argparse
import json
import logging
import os
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import boto3

Json = dict[str, Any]
OLDEST: Json = {"ShardIteratorType": "TRIM_HORIZON"}


class Consumer:
    """Delivers each record at least once: a page is handled first and checkpointed second."""

    def __init__(self, streams: Any, arn: str, checkpoint: Path, since: datetime | None = None) -> None:
        self.streams, self.arn, self.checkpoint = streams, arn, checkpoint
        self.start = {"ShardIteratorType": "AT_TIMESTAMP", "Timestamp": since} if since else OLDEST
        # The last sequence number handled in each shard.
        self.handled: dict[str, str] = json.loads(checkpoint.read_text()) if checkpoint.exists() else {}
        # A Tailrace stream keeps the shards that it starts with, so they are listed once.
        shards = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
        # The iterator of each shard that has not ended.
        self.iterators = {shard["ShardId"]: self.resume(shard["ShardId"]) for shard in shards}

    def poll(self, handle: Callable[[Json], None]) -> int:
        """Handles one page of each shard, and returns the number of records."""
        count = 0
        for shard in list(self.iterators):
            page = self.next_page(shard)
            for record in page["Records"]:
                handle(record)
            if page["Records"]:
                count += len(page["Records"])
                self.save(shard, page["Records"][-1]["dynamodb"]["SequenceNumber"])
            if "NextShardIterator" in page:
                self.iterators[shard] = page["NextShardIterator"]
            else:
                del self.iterators[shard]
        return count

    def next_page(self, shard: str) -> Json:
        errors = self.streams.exceptions
        while True:
            try:
                return dict(self.streams.get_records(ShardIterator=self.iterators[shard]))
            except errors.ExpiredIteratorException:
                self.iterators[shard] = self.resume(shard)
            except errors.TrimmedDataAccessException:
                self.iterators[shard] = self.skip_lost_records(shard)

    def resume(self, shard: str) -> str:
        if shard not in self.handled:
            return self.iterator(shard, self.start)
        after = {"ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "SequenceNumber": self.handled[shard]}
        try:
            return self.iterator(shard, after)
        except self.streams.exceptions.TrimmedDataAccessException:
            return self.skip_lost_records(shard)

    def skip_lost_records(self, shard: str) -> str:
        logging.warning("%s was trimmed past this consumer, which goes on from the oldest record", shard)
        return self.iterator(shard, OLDEST)

    def iterator(self, shard: str, start: Json) -> str:
        return str(
            self.streams.get_shard_iterator(StreamArn=self.arn, ShardId=shard, **start)["ShardIterator"]
        )

    def save(self, shard: str, sequence_number: str) -> None:
        self.handled[shard] = sequence_number
        # Renaming leaves either the old checkpoint or the new one, wherever the process is stopped.
        draft = self.checkpoint.with_name(self.checkpoint.name + ".new")
        draft.write_text(json.dumps(self.handled))
        draft.replace(self.checkpoint)


def iso_time(text: str) -> datetime:
    """A time without a zone is local."""
    return datetime.fromisoformat(text.replace("Z", "+00:00")).astimezone()


def print_record(record: Json) -> None:
    print(json.dumps(record, default=str), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table")
    parser.add_argument("--since", type=iso_time, help="where to start in a shard that has no checkpoint")
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.json"))
    parser.add_argument("--follow", action="store_true", help="wait for more until the stream closes")
    parser.add_argument("--endpoint", default="http://127.0.0.1:3000")
    parser.add_argument("--region", default="us-east-1")
    args = parser.parse_args()

    streams = boto3.client(
        "dynamodbstreams",
        endpoint_url=args.endpoint,
        region_name=args.region,
        aws_access_key_id="tailrace",
        aws_secret_access_key=os.environ.get("TAILRACE_ROOT_TOKEN", "any"),
    )
    newest_first = streams.list_streams(TableName=args.table)["Streams"]
    if not newest_first:
        parser.error(f"{args.table} has no stream")
    consumer = Consumer(streams, newest_first[0]["StreamArn"], args.checkpoint, args.since)
    while consumer.iterators:
        if consumer.poll(print_record) == 0:
            if not args.follow:
                break
            time.sleep(0.25)


if __name__ == "__main__":
    main()
