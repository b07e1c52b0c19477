"""The rules in `deploy/alerts.yml`, under Prometheus's own `promtool`."""

import json
import re
import subprocess

from harness.machine import free_port
from harness.processes import ROOT, program
from harness.workload import TABLE, Workload, append

RULES = ROOT / "deploy/alerts.yml"


def buckets(name, bound, labels=""):
    """A histogram of which nothing is within `bound` when it is ill, and everything when it is well."""
    within = f'tailrace_{name}_bucket{{{labels}le="{bound}"}}'
    rest = [f'tailrace_{name}_bucket{{{labels}le="{le}"}}' for le in ["10.0", "+Inf"]]
    return {within: ("0+60", "0+0")} | dict.fromkeys(rest, ("0+60", "0+60"))


RISING = ("7+0", "7+1")
# For each alert its series, as a start and a step for each minute: when all is well, and when it must fire.
CASES = {
    "TailraceDown": {'up{job="tailrace"}': ("1+0", "0+0")},
    "TailraceWritesFailing": {"tailrace_failed_groups_total": RISING},
    "TailraceDamage": {"tailrace_damage_total": RISING},
    "TailraceServerErrors": {
        'tailrace_responses_total{class="2xx"}': ("0+1000", "0+1000"),
        'tailrace_responses_total{class="5xx"}': ("0+5", "0+50"),
    },
    "TailraceAtALimit": {
        'tailrace_refusals_total{limit="parked"}': RISING,
        'tailrace_refusals_total{limit="body_size"}': ("0+1", "0+1"),
    },
    "TailraceSlowSyncs": buckets("sync_duration_seconds", "0.25"),
    "TailraceSlowAppends": buckets("request_duration_seconds", "1.0", 'operation="append",'),
    "TailraceSweepBehind": {"tailrace_sweep_lag_seconds": ("5+0", "700+60")},
    "TailraceSweepFailing": {"tailrace_sweep_failures_total": RISING},
    "TailraceMappingBehind": {"tailrace_mapping_lag_seconds": ("60+0", "900+60")},
    "TailraceBatchesAbandoned": {"tailrace_mapping_abandoned_batches_total": RISING},
    "TailraceTraps": {"tailrace_traps_total": RISING},
    "TailraceReloadFailing": {"tailrace_reload_failing": ("0+0", "1+0")},
}


def promtool(*args, **options):
    done = subprocess.run([program("promtool"), *args], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_fires_on_its_own_fault_and_none_fires_when_all_is_well(tmp_path):
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == set(CASES)

    def case(ill):
        series = [
            {"series": name, "values": f"{values[alert == ill]}x30"}
            for alert, inputs in CASES.items()
            for name, values in inputs.items()
        ]
        firing = [{"labels": f'{{alertname="{ill}"}}', "value": 1}] if ill else []
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        check = {"expr": query, "eval_time": "29m", "exp_samples": firing}
        return {"interval": "1m", "input_series": series, "promql_expr_test": [check]}

    path = tmp_path / "cases.yml"
    path.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case(ill) for ill in [None, *CASES]]}))
    promtool("check", "rules", RULES)
    promtool("test", "rules", path)


def test_the_server_has_every_metric_that_the_rules_name_in_a_form_that_prometheus_takes(launch):
    server = launch(lambda_endpoint=f"http://127.0.0.1:{free_port()}")
    # This makes a stream and a table. The table stays empty, so nothing is invoked.
    Workload(server)
    arn = server.aws("dynamodb").describe_table(TableName=TABLE)["Table"]["LatestStreamArn"]
    server.aws("lambda").create_event_source_mapping(
        EventSourceArn=arn, FunctionName="f", StartingPosition="LATEST"
    )
    append(server, "one").raise_for_status()
    text = server.http.get("/metrics").text
    promtool("check", "metrics", input=text)
    assert set(re.findall(r"tailrace_\w+", RULES.read_text())) <= set(re.findall(r"^\w+", text, re.MULTILINE))
    limits = re.search(r'limit=~"(.*?)"', RULES.read_text())[1].split("|")
    assert set(limits) <= set(re.findall(r'limit="(\w+)"', text))
