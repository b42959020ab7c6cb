"""Load indices as scheduling resources, the site's ELIMs, reloads, and the metrics file."""

import json
import re
import shutil
import signal
import subprocess

import pytest
from cluster import queue, section, slots, until
from downloads import CACHE
from harness import BIND, CHECKOUT, clean_env, run, wait_until, write
from tasks import PROBE

# As an administrator writes them.
DISK_FILES = {
    "lsf.shared": """Begin Resource
RESOURCENAME TYPE    INTERVAL INCREASING DESCRIPTION
diskut       Numeric 60       Y          (HDD busy %)
ssdut        Numeric 60       Y          (SSD busy %)
End Resource
""",
    "lsf.cluster.lab": """Begin ResourceMap
RESOURCENAME LOCATION
diskut       [default]
ssdut        [default]
End ResourceMap
""",
    "lsb.hosts": slots(default=8),
}
# So that this machine's own disks report nothing.
NO_DISKS = section("Disks", "HOSTS DEVICES USE", "all * exclude")


def with_elim(cluster, line, files):
    node = cluster.single({"nodeward.conf": NO_DISKS} | files, env=cluster.fake_elim(line))
    wait_until(lambda: line.split()[2] in node.run("lsload", "-l").stdout + node.run("lsload", "-s").stdout)
    return node


def scheduling_load(node, row, index):
    lines = [line.split() for line in node.run("bhosts", "-l").stdout.splitlines()]
    header = next(at for at, words in enumerate(lines) if index in words)
    return lines[header + 1 + ["Total", "Reserved"].index(row)][lines[header].index(index) + 1]


def test_declaring_disk_load_takes_a_restart_of_the_lim(cluster):
    node = cluster.single(
        {"lsf.shared": section("Resource", "RESOURCENAME TYPE DESCRIPTION", "fs Boolean (files)")}
    )
    assert "diskut" not in node.run("lsload", "-l").stdout
    assert "diskut" in node.run("bsub", "-R", "order[diskut]", "true", status=255).stderr
    cluster.configure(DISK_FILES)
    assert "Restart LIM on <host1> ...... done" in node.run("lsadmin", "limrestart").stdout
    assert node.run("lsload", "-l").stdout.splitlines()[0].split()[-2:] == ["diskut", "ssdut"]
    for requirement in ("order[diskut]", "select[!defined(diskut) || diskut <= 100]"):
        node.submit("-K", "-R", requirement, "true")


def test_select_sees_measured_plus_reserved(cluster):
    node = with_elim(cluster, "1 diskut 42.5", DISK_FILES)
    asks = ["-R", "select[diskut<50] rusage[diskut=10]"]
    first, second = node.submit(*asks, until("go")), node.submit(*asks, "true")
    idle, on_ssd = (node.submit("-R", f"select[{index} < 10]", "true") for index in ("diskut", "ssdut"))
    assert node.statuses(first, second, idle, on_ssd) == ["RUN", "PEND", "PEND", "PEND"]
    assert (
        "diskut is 52.5 (42.5 measured + 10 reserved), needs < 50" in node.run("bjobs", "-p", second).stdout
    )
    assert (node.load("diskut"), node.load("ssdut")) == ({"host1": "42.5"}, {"host1": None})
    assert [scheduling_load(node, row, "diskut") for row in ("Total", "Reserved")] == ["52.5", "10.0"]
    write(cluster.work / "go", "")
    assert node.wait(second) == "DONE" and node.statuses(idle) == ["PEND"]
    cluster.report("host1", "1 diskut 3")
    assert node.wait(idle) == "DONE" and node.statuses(on_ssd) == ["PEND"]


def test_a_reservation_runs_out(cluster):
    node = with_elim(cluster, "1 diskut 42.5", DISK_FILES)
    holder = node.submit("-R", "rusage[diskut=40:duration=2s]", "sleep 600")
    waits = node.submit("-R", "select[diskut<50]", "true")
    assert node.wait(waits) == "DONE" and node.statuses(holder) == ["RUN"]
    assert scheduling_load(node, "Reserved", "diskut") == "0.0"


def test_only_unused_memory_stays_reserved(cluster):
    node = cluster.single({"nodeward.conf": "INTERVAL=0.1\n"})
    hog = "/usr/bin/python3 -c 'import time; a = b\"x\" * (200 << 20); time.sleep(600)'"
    node.submit("-R", "rusage[mem=300]", f"{until('go')}; {hog}")
    reserved = lambda: int(scheduling_load(node, "Reserved", "mem")[:-1])  # noqa: E731
    assert 295 <= reserved() <= 300
    write(cluster.work / "go", "")
    wait_until(lambda: 70 <= reserved() <= 100)


def test_the_walkthroughs_affinity(cluster):
    hosts = """Begin Host
HOST_NAME MXJ   r1m     pg    ls    tmp  DISPATCH_WINDOW  AFFINITY
default    !    ()      ()    ()     ()     ()            (Y)
End Host
"""
    node = cluster.single({"lsb.hosts": hosts})
    assert "AFFINITY: Enabled" in node.run("bhosts", "-l", "-aff").stdout
    asks = ["-R", "affinity[core:membind=localprefer:distribute=pack]"]
    output = node.output(*asks, f"{PROBE}; echo $LSB_BIND_CPU_LIST $(cat $LSB_AFFINITY_HOSTFILE)")
    assert "prefer" in output or "without a memory policy" in output
    cpus, host, again, *_ = output.splitlines()[-1].split()
    assert (host, again) == ("host1", cpus)
    cluster.configure({"lsb.hosts": hosts.replace("(Y)", "(N)")})
    node.run("badmin", "reconfig")
    assert "AFFINITY: Disabled" in node.run("bhosts", "-l", "-aff").stdout
    assert "could never run" in node.run("bsub", *asks, "true", status=255).stderr


def test_static_string_and_shared_resources(cluster):
    resources = section(
        "Resource",
        "RESOURCENAME TYPE INTERVAL INCREASING DESCRIPTION",
        "ib Boolean () () (fabric)",
        "gpu Boolean () () (card)",
        "lic Numeric () N (licences)",
        "floating Numeric 15 N (licences)",
        "os String 15 () (release)",
    )
    hosts = section("Host", "HOSTNAME model type server RESOURCES", "host1 ! ! 1 (ib)")
    mapped = section(
        "ResourceMap", "RESOURCENAME LOCATION", "lic (3@[all])", "floating [all]", "os [default]"
    )
    files = {"lsf.shared": resources, "lsf.cluster.lab": hosts + mapped, "lsb.hosts": slots(default=8)}
    node = with_elim(cluster, "2 os el9 floating 2", files)
    node.submit("-K", "-R", "select[ib && !gpu && os == el9] rusage[floating=2]", "true")
    assert "could never run" in node.run("bsub", "-R", "gpu", "true", status=255).stderr
    assert "could never run" in node.run("bsub", "-R", "rusage[lic=4]", "true", status=255).stderr
    first, second = (node.submit("-R", "rusage[lic=2]", until("go")) for _ in range(2))
    assert node.restart().statuses(first, second) == ["RUN", "PEND"]
    assert node.run("bhosts", "-s", "lic").stdout.splitlines()[1].split() == ["lic", "1.0", "2.0", "host1"]
    assert node.run("lshosts").stdout.endswith("(ib)\n")
    write(cluster.work / "go", "")
    assert node.wait(second) == "DONE"


def test_thresholds_close_a_host(cluster):
    hosts = section("Host", "HOST_NAME MXJ diskut", "default 4 50/")
    queues = queue("normal") + queue("picky", diskut="20/")
    node = with_elim(cluster, "1 diskut 77.5", DISK_FILES | {"lsb.hosts": hosts, "lsb.queues": queues})
    plain, picky = node.submit("-q", "normal", "true"), node.submit("-q", "picky", "true")
    assert node.host_statuses() == {"host1": "closed_Busy"} and node.statuses(plain) == ["PEND"]
    cluster.report("host1", "1 diskut 30")
    assert node.wait(plain) == "DONE" and node.statuses(picky) == ["PEND"]
    cluster.report("host1", "1 diskut 10")
    assert node.wait(picky) == "DONE"


@pytest.mark.sanitized
def test_a_bad_reload_keeps_the_old_configuration(cluster):
    node = cluster.single(
        {"lsb.queues": queue("old", FAIRSHARE="USER_SHARES[[default,1]]"), "lsb.hosts": slots(default=1)}
    )
    assert node.log.read_text().count("FAIRSHARE") == 1
    running, pending = node.submit(until("go")), node.submit("true")
    cluster.configure({"lsb.queues": queue("new", PRIORITY="high")})
    for verb in ("ckconfig", "reconfig"):
        assert re.search(r"lsb.queues:3: .*high", node.run("badmin", verb, status=255).stderr)
    node.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "stays in force" in node.log.read_text())
    assert "old" in node.run("bqueues").stdout

    cluster.configure({"lsb.queues": queue("new"), "lsb.hosts": slots(default=0)})
    node.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "new" in node.run("bqueues").stdout)
    assert node.statuses(running) == ["RUN"] and "no longer configured" in node.run("bjobs", "-p").stdout
    write(cluster.work / "go", "")
    assert node.wait(running) == "DONE"
    cluster.configure({"lsb.queues": queue("old"), "lsb.hosts": slots(default=1)})
    node.run("badmin", "reconfig")
    assert node.wait(pending) == "DONE"


def metrics_with_a_stray_task(cluster):
    path = cluster.work / "node.prom"
    node = cluster.single({"nodeward.conf": "INTERVAL=0.1\n"}, "--metrics", path)
    assert "nodeward_claims 0\n" in path.read_text()
    widened = [BIND, "-R", "affinity[thread]", "taskset", "0xffffffff", PROBE, "hold"]
    task = subprocess.Popen(
        widened, env=clean_env(NODEWARD_LEDGER=node.dir / "ledger"), stdout=subprocess.DEVNULL
    )
    try:
        return wait_until(lambda: 'findings{kind="cpus"} 1' in (text := path.read_text()) and text)
    finally:
        task.kill()
        task.wait()


@pytest.mark.sanitized
def test_metrics(cluster, host):
    text = metrics_with_a_stray_task(cluster)
    assert "nodeward_claims 1\n" in text and float(re.search(r'name="mem"} (\S+)', text)[1]) > 0


@pytest.fixture
def promtool():
    found = shutil.which("promtool") or shutil.which(CACHE / "bin" / "promtool")
    return found or pytest.skip("promtool is not installed; ./dev test --peers installs it")


@pytest.mark.peers
def test_promtool_accepts_the_metrics(cluster, host, promtool):
    assert run(promtool, "check", "metrics", input=metrics_with_a_stray_task(cluster)).stderr == ""


@pytest.mark.peers
def test_the_alerts_fire_on_real_metrics(cluster, promtool):
    path = cluster.work / "metrics"
    rows = section("Health", "CHECK ITEM EXPECT", r"mount /no\\such rw")
    cluster.single({"nodeward.conf": f"METRICS_FILE={path}\n{rows}"})
    text = wait_until(lambda: path.exists() and 'check="mount"' in (text := path.read_text()) and text)
    assert run(promtool, "check", "metrics", input=text).stderr == ""
    alerts, dashboard = (
        (CHECKOUT / "docs/examples" / name).read_text() for name in ("alerts.yml", "dashboard.json")
    )
    assert set(re.findall(r"nodeward_\w+", alerts + dashboard)) <= set(re.findall(r"# TYPE (\w+)", text))
    assert all(f'{{name="{index}"}}' in text for index in re.findall(r'\{name=\\"(\w+)', dashboard))
    queries = [target["expr"] for panel in json.loads(dashboard)["panels"] for target in panel["targets"]]
    rules = {"groups": [{"name": "all", "rules": [{"record": "panel", "expr": each} for each in queries]}]}
    run(promtool, "check", "rules", "--lint=none", write(cluster.work / "rules", json.dumps(rules)))
    assert "SUCCESS" in run(promtool, "test", "rules", CHECKOUT / "tests/e2e/node/alerts_test.yml").stdout
