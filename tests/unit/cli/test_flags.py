import click
import pytest

from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.cli.apiserver import apiserver
from raycontroller.setting_types import Address
from raycontroller.settings import SOURCES, Settings

CHART_GATES = (
    "--feature-gates=RayClusterStatusConditions=true,RayJobDeletionPolicy=true,RayMultiHostIndexing=true,"
    "RayServiceIncrementalUpgrade=true,RayCronJob=false,RayClusterMTLS=false,RayClusterNetworkPolicy=false,"
    "RayClusterHistoryServer=false"
)


def test_no_flags_give_the_defaults(command):
    assert command("run").settings == Settings()


def test_settings_alone_read_no_environment(monkeypatch):
    monkeypatch.setenv("CLUSTER_DOMAIN", "example.test")
    assert Settings().cluster_domain == "cluster.local"


def test_the_default_arguments_of_kuberays_chart_start_the_operator(command):
    outcome = command(
        "run",
        *("--log-stdout-encoder", "json", "--log-file-encoder", "json"),
        *("--enable-leader-election=true", "--enable-metrics=true", "--reconcile-concurrency=1"),
        *("--qps=100", "--burst=200", CHART_GATES),
    )
    gates = DEFAULT_GATES - {Gate.RAY_CRON_JOB}
    assert outcome.settings == Settings(reconcile_concurrency=1, qps=100, burst=200, gates=gates)
    assert outcome.warnings == []


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["-qps", "2.5"], {"qps": 2.5}),
        (["-qps=2.5"], {"qps": 2.5}),
        (["--qps", "2.5"], {"qps": 2.5}),
        (["--qps=1", "--qps=1e+06"], {"qps": 1_000_000}),
        (["--qps", "-1", "--burst=0", "--reconcile-concurrency=0"], {}),
        (["-use-kubernetes-proxy", "--burst", "7"], {"use_kubernetes_proxy": True, "burst": 7}),
        (["--use-kubernetes-proxy=T"], {"use_kubernetes_proxy": True}),
        (["-enable-metrics=0"], {"enable_metrics": False}),
        (["--enable-leader-election=FALSE"], {"enable_leader_election": False}),
        (["--metrics-addr=0"], {"metrics_addr": None}),
        (["--metrics-addr", "127.0.0.1:0"], {"metrics_addr": Address("127.0.0.1", 0)}),
        (["--health-probe-bind-address=[::1]:81"], {"probe_addr": Address("::1", 81)}),
        (["--watch-namespace", "a, b,a,"], {"watch_namespaces": ("a", "b")}),
        (["--watch-namespace", "", "--batch-scheduler=", "--enable-batch-scheduler=false", ""], {}),
        (["--feature-gates=RayClusterStatusConditions=true"], {}),
        (["--feature-gates", " RayClusterMTLS = 1,"], {"gates": DEFAULT_GATES | {Gate.RAY_CLUSTER_MTLS}}),
        (["--feature-gates=KubernetesWAS=true,KubernetesWAS=false"], {}),
        (["--zap-log-level=3"], {"zap_log_level": "debug"}),
    ],
)
def test_flags_are_read_in_all_of_gos_forms(command, args, expected):
    assert command("run", *args).settings == Settings(**expected)


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["--watch-namespaces=a"], 2, "Did you mean"),
        (["-watch=a"], 2, "--watch"),
        (["--qps"], 2, "--qps needs a value"),
        (["--qps=fast"], 2, "--qps='fast': use a number"),
        (["--burst=1.5"], 2, "--burst='1.5': use a whole number"),
        (["--enable-metrics=yes"], 2, "--enable-metrics='yes': use true or false"),
        (["--enable-metrics", "false"], 2, "--flag=false"),
        (["stray", "--qps=1"], 2, "unexpected argument 'stray'"),
        (["--zap-log-level=0"], 2, "--zap-log-level='0'"),
        (["--zap-encoder=xml"], 2, "--zap-encoder='xml'"),
        (["--qps=nan"], 1, "--qps='nan'"),
        (["--reconcile-concurrency=2000000000"], 1, "10000"),
        (["--log-stdout-encoder=xml"], 1, "'json' or 'console'"),
        (["--metrics-addr=8080"], 1, "--metrics-addr='8080': use HOST:PORT"),
        (["--metrics-addr=:65536"], 1, "use HOST:PORT"),
        (["--watch-namespace=a,../b\nc"], 1, "--watch-namespace='../b\\nc'"),
        (["--feature-gates=raycronjob=true"], 1, "did you mean RayCronJob?"),
        (["--feature-gates=X=true"], 1, "use one of"),
        (["--feature-gates=RayCronJob"], 1, "write RayCronJob=true or RayCronJob=false"),
        (
            ["--feature-gates=KubernetesWAS=true", "--batch-scheduler=yunikorn"],
            1,
            "KubernetesWAS each choose",
        ),
        (["--batch-scheduler=vulcano"], 1, "'volcano', 'yunikorn'"),
        (["--enable-batch-scheduler", "--batch-scheduler=volcano"], 1, "keep one"),
    ],
)
def test_a_bad_flag_gets_one_line(command, args, code, words):
    assert words in command("run", *args).refusal(code)


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["--zap-devel"], {"level": "debug", "stacktrace_level": "warn", "encoder": "json"}),
        (["--zap-devel", "--zap-log-level=ERROR"], {"level": "error"}),
        (["--zap-encoder=console"], {"encoder": "console", "file_encoder": "json"}),
        (["--zap-encoder=console", "--log-stdout-encoder=json"], {"encoder": "json"}),
        (["--zap-time-encoding=epoch"], {"time_encoding": "epoch"}),
    ],
)
def test_the_more_specific_log_flag_wins(command, args, expected):
    assert command("run", *args).log_options.items() >= expected.items()


@pytest.mark.parametrize(("text", "seconds"), [("1m0s", 60), ("1.5m", 90), ("500ms", 0.5)])
def test_the_api_server_takes_gos_durations(text, seconds):
    assert apiserver.make_context("apiserver", ["-grpc_timeout", text]).params["call_timeout"] == seconds


@pytest.mark.parametrize("text", ["5mm", "1d", "-1s", "5"])
def test_the_api_server_takes_no_other_duration(text):
    with pytest.raises(click.UsageError, match="duration"):
        apiserver.make_context("apiserver", [f"-grpc_timeout={text}"])


def test_a_flag_without_effect_is_reported(command):
    assert command("run", "--forced-cluster-upgrade").warnings == [
        "--forced-cluster-upgrade has no effect; remove it"
    ]


@pytest.mark.parametrize("name", [name for name, source in SOURCES.items() if source.variable])
def test_each_variable_changes_its_own_setting(command, name):
    default = Settings.model_fields[name].default
    value = {bool: not default, int: 7, str: "example.test"}[type(default)]
    assert command("run", **{SOURCES[name].variable: str(value)}).settings == Settings(**{name: value})


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("ENABLE_LOGIN_SHELL", "1", "use true or false"),
        ("RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV", "5m", "use a whole number"),
        ("RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV", "0", "greater than 0"),
        ("CLUSTER_DOMAIN", "a; b", "use a DNS name"),
    ],
)
def test_a_bad_variable_gets_one_line(command, variable, value, words):
    line = command("run", **{variable: value}).refusal()
    assert variable in line
    assert words in line
