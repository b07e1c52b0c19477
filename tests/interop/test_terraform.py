"""Runs examples/terraform with the AWS provider: applies it, updates it and destroys it.

`terraform` and `terraform-provider-aws` are packages of conda-forge. The provider is looked for where they
put it, or in the folder that TERRAFORM_PLUGINS names.
"""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness.machine import free_port
from harness.processes import ROOT, program

KEY = "arn:aws:kms:us-east-1:000000000000:key/22222222-2222-2222-2222-222222222222"
UPDATED = {
    "indexes": {"by-region": {"partition": ["country", "city"], "sort": ["status", "placed_at"]}},
    "stream_view_type": "NEW_IMAGE",
    "table_class": "STANDARD",
    "kms_key_arn": KEY,
    "recovery_days": 7,
    "expires": False,
    "batch_size": 10,
    "tags": {"team": "shipping", "cost centre": "é-7"},
}


@pytest.fixture
def proxy():
    """Where a call that is not for loopback would go. The test fails if there was one."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            print(listener.accept()[0].recv(200))


@pytest.fixture
def server(start_server):
    # No item is written, so the function is never called.
    return start_server(root_token="terraform-root-token", lambda_endpoint=f"http://127.0.0.1:{free_port()}")


@pytest.fixture
def terraform(server, proxy, tmp_path):
    binary = Path(program("terraform"))
    plugins = Path(os.environ.get("TERRAFORM_PLUGINS") or binary.resolve().parents[1] / "plugins")
    if not (plugins / "registry.terraform.io/hashicorp/aws").is_dir():
        pytest.skip("TERRAFORM'S AWS PROVIDER IS NOT INSTALLED: set TERRAFORM_PLUGINS")
    for file in (ROOT / "examples/terraform").glob("*.tf"):
        shutil.copy(file, tmp_path)
    environment = {
        "HOME": str(tmp_path),
        "CHECKPOINT_DISABLE": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "HTTP_PROXY": proxy,
        "HTTPS_PROXY": proxy,
        "TF_VAR_endpoint": server.url,
        "TF_VAR_secret_key": server.token,
    }

    def run(verb, *flags):
        command = [binary, verb, "-no-color", "-input=false", *flags]
        ran = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=400
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr

    run("init", f"-plugin-dir={plugins}")
    return run


def settings(server):
    """What the server now has, in the terms of the example's variables."""
    db = server.aws("dynamodb")
    table = db.describe_table(TableName="orders")["Table"]
    backups = db.describe_continuous_backups(TableName="orders")["ContinuousBackupsDescription"]
    [mapping] = server.aws("lambda").list_event_source_mappings()["EventSourceMappings"]
    assert mapping["EventSourceArn"] == table["LatestStreamArn"]

    def names(index, role):
        return [element["AttributeName"] for element in index["KeySchema"] if element["KeyType"] == role]

    ttl = db.describe_time_to_live(TableName="orders")["TimeToLiveDescription"]
    tags = db.list_tags_of_resource(ResourceArn=table["TableArn"])["Tags"]
    return table["TableId"], {
        "indexes": {
            index["IndexName"]: {"partition": names(index, "HASH"), "sort": names(index, "RANGE")}
            for index in table["GlobalSecondaryIndexes"]
        },
        "stream_view_type": table["StreamSpecification"]["StreamViewType"],
        "table_class": table["TableClassSummary"]["TableClass"],
        "kms_key_arn": table["SSEDescription"]["KMSMasterKeyArn"],
        "recovery_days": backups["PointInTimeRecoveryDescription"]["RecoveryPeriodInDays"],
        "expires": ttl["TimeToLiveStatus"] == "ENABLED",
        "batch_size": mapping["BatchSize"],
        "tags": {tag["Key"]: tag["Value"] for tag in tags},
    }


@pytest.mark.once_per_host
@pytest.mark.timeout(1200)
def test_terraform_applies_updates_and_destroys_a_production_table(server, terraform, tmp_path):
    terraform("apply", "-auto-approve")
    terraform("plan", "-detailed-exitcode")
    table_id, created = settings(server)
    assert created == {
        "indexes": {"by-status": {"partition": ["status"], "sort": ["placed_at"]}},
        "stream_view_type": "NEW_AND_OLD_IMAGES",
        "table_class": "STANDARD_INFREQUENT_ACCESS",
        "kms_key_arn": KEY.replace("2", "1"),
        "recovery_days": 14,
        "expires": True,
        "batch_size": 50,
        "tags": {"team": "checkout", "stage": "production"},
    }

    (tmp_path / "terraform.tfvars.json").write_text(json.dumps(UPDATED))
    terraform("apply", "-auto-approve")
    terraform("plan", "-detailed-exitcode")
    assert settings(server) == (table_id, UPDATED)

    terraform("destroy", "-auto-approve")
    assert server.aws("dynamodb").list_tables()["TableNames"] == []
    assert server.aws("lambda").list_event_source_mappings()["EventSourceMappings"] == []
