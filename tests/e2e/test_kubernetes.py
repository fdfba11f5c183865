"""The Helm chart, installed in a real cluster whose pods run real jobs."""

import base64
import json
import ssl
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace

import pytest
from console import Client
from console_history import await_steps
from console_nodes import STEP_ENTRY, NodeJob
from console_records import shares
from harness import GPUTAP, WORKLOADS, gputap, needs_root, python, stats
from kube_cluster import API, Kubernetes
from kube_images import PRODUCT, TAG

pytestmark = needs_root

IMAGE = {"image": {"repository": PRODUCT, "tag": TAG, "pullPolicy": "Never"}}
SERVICE = "gputap.gputap.svc"
RANK = ("/job/console_rank.py", "--plain")
JOBS = {  # the pods of llama, and one of another team that has the same prefix
    ("research", "llama-0"): "north",
    ("research", "llama-1"): "south",
    ("rivals", "llama-big-0"): "south",
}


def helm(kube, *arguments, **values):
    done = kube.helm(*arguments, values=IMAGE | values)
    assert done.returncode == 0, done.stderr


def install(kube):
    """There is neither DNS nor kube-proxy: the Service's name stands for the server's pod."""
    volume = {"capacity": {"storage": "50Gi"}, "accessModes": ["ReadWriteOnce"]}
    on_north = {"key": "pool", "operator": "In", "values": ["northern"]}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_north]}]}}
    volume["local"] = {"path": "/var/volume"}
    kube.nodes["north"].run("mkdir", "/var/volume")
    kube.api("POST", "persistentvolumes", {"metadata": {"name": "disk"}, "spec": volume})
    server = {"service": {"port": 8443}}
    helm(kube, "install", "--create-namespace", server=server, agent={"enabled": False})
    made = secrets(kube)
    pod = kube.await_pod("gputap", "gputap-server")
    address = pod["status"]["podIP"]
    with (kube.folder / "hosts").open("a") as hosts:
        hosts.write(f"{address} {SERVICE}\n")
    agent = {"hostAliases": [{"ip": address, "hostnames": [SERVICE]}]}
    helm(kube, "upgrade", server=server, agent=agent | {"extraArgs": ["--scan-interval=200ms"]})
    assert secrets(kube) == made
    return address


def secrets(kube):
    found = {}
    for name in ("tokens", "tls"):
        found |= kube.api("GET", f"namespaces/gputap/secrets/gputap-{name}")["data"]
    return {key: base64.b64decode(value).decode() for key, value in found.items()}


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    with Kubernetes(tmp_path_factory.mktemp("kube")) as cluster:
        yield cluster.start()


@pytest.fixture(scope="module")
def admin(kube):
    for number, ((namespace, name), node) in enumerate(JOBS.items()):
        # A pod on its node's network has the node's HOSTNAME, and any pod may claim another's.
        env = {"RANK": str(number % 2), "HOSTNAME": "llama-impostor"}
        env |= {"WORLD_SIZE": "2" if namespace == "research" else "1"}
        env |= {"MASTER_ADDR": namespace, "MASTER_PORT": "1"}
        kube.start_pod(namespace, name, node, *RANK, env=env)
    address = install(kube)
    keys = secrets(kube)
    tls = ssl.create_default_context(cadata=keys["ca.crt"])
    tls.check_hostname = False  # the agents do check it
    client = Client(f"https://{address}:8443", keys["admin"], tls=tls)
    for node in kube.nodes:
        kube.wait_until(lambda node=node: "reporting as" in kube.logs(node, "gputap-agent"), node)
    for (_, name), node in JOBS.items():
        await_rank(kube, client, node, name)
    return client


def await_row(kube, client, node, table, **wanted):
    def find():
        rows = client.get(f"nodes/{node}")[table] or []
        return next((row for row in rows if wanted.items() <= row.items()), None)

    return kube.wait_until(find, f"{wanted} among the {table} of {node}")


def await_rank(kube, client, node, pod):
    kube.wait_until(lambda: "ready" in kube.logs(node, pod), pod)
    return await_row(kube, client, node, "processes", pod=pod, container="main")


def finished(kube, client, kind, target, status="completed", **parameters):
    path = "records/" + client.post("records", {"kind": kind, "target": target, **parameters})["id"]
    kube.wait_until(lambda: client.get(path)["finished_us"], "the record")
    record = client.get(path)
    assert record["status"] == status, record
    return record, client.get(f"{path}/report") if status == "completed" else None


def profile(kube, client, target, **options):
    options |= {"steps": 2, "sources": ["pystack"], **STEP_ENTRY}
    return finished(kube, client, "profile", target, **options)


def pid_of(kube, namespace, name):
    return kube.pid_of(kube.await_pod(namespace, name))


def plant(kube, job, fault):
    kube.nodes[JOBS[job]].run("sh", "-c", f"echo {fault} >/proc/{pid_of(kube, *job)}/fd/0")
    kube.wait_until(lambda: f"now {fault}" in kube.logs(JOBS[job], job[1]), fault)


def test_nodes_list_their_pods_and_processes(kube, admin):
    for node in kube.nodes:
        shown = admin.get(f"nodes/{node}")
        assert (shown["health"], shown["labels"]["pool"]) == ("healthy", f"{node}ern"), shown
        listed = kube.api("GET", f"pods?fieldSelector=spec.nodeName={node}")["items"]
        assert {pod["metadata"]["uid"] for pod in listed} == {pod["uid"] for pod in shown["pods"]}
        assert {(row["namespace"], row["pod"]): row["pid"] for row in shown["processes"]} == {
            pod: pid_of(kube, *pod) for pod in JOBS if JOBS[pod] == node
        }


def test_a_profile_by_pod(kube, admin):
    record, report = profile(kube, admin, {"pods": ["research/llama-1"]})
    found = [(row["host"], row["pid"], row["container_pid"]) for row in report["processes"]]
    assert found == [("south", pid_of(kube, "research", "llama-1"), 1)]
    Path("all.tap").write_bytes(admin.get(f"records/{record['id']}/files/all.tap"))
    assert "load_batch" in json.dumps(stats("all.tap", "python"))


def test_a_prefix_spans_nodes_but_not_the_tokens_namespaces(kube, admin):
    limited = {"name": "researcher", "role": "operator", "namespaces": ["research"]}
    researcher = Client(admin.url, admin.post("tokens", limited)["token"], tls=admin.tls)
    _, report = profile(kube, researcher, {"job": "llama"})
    assert sorted((row["host"], row["pid"]) for row in report["processes"]) == [
        (JOBS[pod], pid_of(kube, *pod)) for pod in JOBS if pod[0] == "research"
    ]
    assert "rivals" not in json.dumps([researcher.get("nodes/south"), researcher.get("jobs")])
    rival = pid_of(kube, "rivals", "llama-big-0")
    target = {"job": "llama", "nodes": ["south"], "pids": [rival]}
    record, _ = profile(kube, researcher, target, status="collection_failed")
    assert f"the target has no process {rival}" in record["nodes"][0]["reason"]
    _, report = profile(kube, researcher, {"nodes": ["south"]})
    assert [row["pid"] for row in report["processes"]] == [pid_of(kube, "research", "llama-1")]
    assert "gputap" not in kube.nodes["south"].run("cat", f"/proc/{rival}/maps")


def test_a_diagnosis_by_pod_has_its_stack(kube, admin):
    plant(kube, ("rivals", "llama-big-0"), "hang")
    _, report = finished(kube, admin, "diagnosis", {"pods": ["rivals/llama-big-0"]}, duration_s=0)
    text = json.dumps(report)
    assert "wait_for_storage" in text and "llama-big-0" in text
    assert "llama-1" not in text and '"pod": "llama-impostor"' not in text


def test_a_diagnosis_by_prefix_says_why_a_pod_ended_also_once_it_is_gone(kube, admin):
    reason = "Error: container main exited with code 3"
    kube.start_pod("research", "llama-2", "north", "-c", "raise SystemExit(3)")
    await_row(kube, admin, "north", "pods", name="llama-2", phase="Failed", exit_reason=reason)
    kube.api("DELETE", "namespaces/research/pods/llama-2")
    await_row(kube, admin, "north", "pods", name="llama-2", phase="Deleted", exit_reason=reason)
    record, report = finished(kube, admin, "diagnosis", {"job": "llama-"}, duration_s=0)
    assert shares(record) == {"north": "completed", "south": "completed"}
    for text in (reason, "research/llama-2", *(name for _, name in JOBS)):
        assert text in json.dumps(report)


def test_a_job_near_its_memory_limit_is_left_alone(kube, admin):
    small = {"resources": {"limits": {"memory": "32Mi"}}}
    for node in kube.nodes:  # south's agent has a cgroup namespace
        kube.start_pod("rivals", f"tight-{node}", node, *RANK, env={"RANK": "0"}, container=small)
    for node in kube.nodes:
        await_rank(kube, admin, node, f"tight-{node}")
    record, _ = profile(kube, admin, {"job": "tight"}, status="collection_failed")
    assert ["raise the job's memory limit" in it["reason"] for it in record["nodes"]] == [True] * 2
    kube.api("DELETE", "namespaces/rivals/pods?fieldSelector=metadata.name!=llama-big-0")


def agent_template(kube):
    daemons = kube.api("GET", "/apis/apps/v1/namespaces/gputap/daemonsets/gputap-agent")
    return daemons["spec"]["template"]["spec"]


def attach_as_agent(kube, job, without):
    """In a pod like the agent's. Returns a wait for why it failed, or what its sources lacked."""
    name, node = f"without-{without}".lower().replace("_", "-"), JOBS[job]
    spec = agent_template(kube) | {"nodeName": node, "restartPolicy": "Never"}
    (container,) = spec["containers"]
    options = f"-t pystack,net -s cpu -d 200ms -o /var/lib/gputap/{name}.tap"
    container["args"] = ["attach", str(pid_of(kube, *job)), *options.split()]
    capabilities = container["securityContext"]["capabilities"]
    capabilities["add"] = [held for held in capabilities["add"] if held != without]
    kube.api("POST", "namespaces/gputap/pods", {"metadata": {"name": name}, "spec": spec})

    def outcome():
        if kube.await_pod("gputap", name, "Succeeded", "Failed")["status"]["phase"] == "Failed":
            return kube.logs(node, name)
        trace = kube.nodes[node].folder / f"var/lib/gputap/gputap/gputap/{name}.tap"
        sources = json.loads(gputap("report", trace, "--json").stdout)["sources"]
        asked = ("pystack", "net", "cpu_samples")
        return "".join(it["reason"] or "" for it in sources if it["name"] in asked)

    return outcome


def test_each_capability_is_needed(kube, admin):
    losses = {
        "SYS_PTRACE": "lacks CAP_SYS_PTRACE",
        "DAC_OVERRIDE": "give it CAP_DAC_OVERRIDE",
        "BPF": "CAP_BPF",
        "PERFMON": "CAP_PERFMON",
        "SYSLOG": "CAP_SYSLOG",
    }
    granted = agent_template(kube)["containers"][0]["securityContext"]["capabilities"]
    assert granted == {"drop": ["ALL"], "add": list(losses)}
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        del losses["SYSLOG"]  # this kernel may show everyone its addresses
    assert attach_as_agent(kube, ("research", "llama-1"), "NOTHING")() == ""
    # At once: the first two never reach their jobs.
    outcomes = [attach_as_agent(kube, job, name) for job, name in zip(cycle(JOBS), losses)]
    for loss, outcome in zip(losses.values(), outcomes, strict=True):
        assert loss in outcome()


def token_of(kube, account):
    path = f"namespaces/gputap/serviceaccounts/{account}/token"
    return kube.api("POST", path, {"spec": {}})["status"]["token"]


def rules_of(kube, namespace, account):
    token = token_of(kube, account)
    path, review = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", {"namespace": namespace}
    rules = kube.api("POST", path, {"spec": review}, token=token)["status"]["resourceRules"]
    return {(verb, kind) for rule in rules for verb in rule["verbs"] for kind in rule["resources"]}


def test_the_agent_may_only_list_and_watch_and_the_server_has_no_token(kube, admin):
    for namespace in ("gputap", "research"):
        beyond_anyone = rules_of(kube, namespace, "gputap-agent") - rules_of(
            kube, namespace, "default"
        )
        assert beyond_anyone == {(v, kind) for v in ("list", "watch") for kind in ("pods", "nodes")}
    server = kube.await_pod("gputap", "gputap-server")
    assert not any("projected" in volume for volume in server["spec"]["volumes"])
    kube.wait_until(
        lambda: kube.await_pod("gputap", "gputap-server")["status"]["containerStatuses"][0][
            "ready"
        ],
        "the server's probes",
    )


@pytest.mark.parametrize(
    ("account", "is_trusted", "words"),
    [
        ("default", True, "grant the agent list and watch on pods"),
        ("gputap-agent", True, "there is no node of this name; give --node"),
        ("gputap-agent", False, "certificate"),
    ],
)
def test_an_agent_outside_the_cluster_says_what_it_lacks(kube, admin, account, is_trusted, words):
    keys, name = secrets(kube), f"outsider-{account}-{is_trusted}".lower()
    Path("ca.crt").write_text(keys["ca.crt"])
    Path("account").write_text(token_of(kube, account))
    env = {"GPUTAP_TOKEN": keys["join"], "GPUTAP_NODE": name, "no_proxy": "*"}
    flags = (
        f"--server https://{SERVICE}:8443 --ca-file ca.crt --data agent --kube-api https://{API}"
    )
    flags += f" --kube-token-file account --kube-ca-file {kube.ca_file if is_trusted else 'ca.crt'}"
    agent = NodeJob(kube.desk, [GPUTAP, "agent", *flags.split()], env)

    def reasons():
        answer = admin.ask("GET", f"nodes/{name}")
        return answer.value["reasons"] if answer.status == 200 else None

    try:
        # A slow API server gets another warning first.
        kube.wait_until(lambda: words in " ".join(reasons() or []), "the warning")
    finally:
        agent.kill()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (f"--kube-api http://{API}", "an https:// URL"),
        ("--kube-api in-cluster", "so this is no pod"),
        (f"--kube-api https://{API} --kube-token-file absent", "cannot read absent"),
        ("--kube-token-file absent", "add --kube-api"),
    ],
)
def test_wrong_flags_are_refused(kube, flags, words):
    prefix = (*kube.desk.prefix(GPUTAP_TOKEN="x" * 32), "env", "-u", "KUBERNETES_SERVICE_HOST")
    flags += f" --server https://{API}:1 --data agent"
    done = gputap("agent", *flags.split(), prefix=prefix, status=None)
    assert done.returncode and words in done.stderr


def test_the_chart_with_all_its_options_is_accepted(kube, admin):
    secret = {"existingSecret": "own"}
    server = {"replicas": 3, "database": secret, "webhook": secret, "retention": "30d"}
    server["s3"] = {"url": "https://s3.invalid/traces", **secret}
    ingress = {"enabled": True, "host": "gputap.invalid", "className": "nginx", "tlsSecret": "own"}
    agent = {"runtimeClassName": "nvidia", "capabilities": ["SYS_PTRACE", "SYS_ADMIN"]}
    values = {"server": server, "ingress": ingress, "agent": agent, "tls": secret, "tokens": secret}
    rendered = kube.helm("template", values=IMAGE | values).stdout.split("\n---\n")
    kinds = [kube.try_out(manifest) for manifest in rendered]
    assert {"Ingress", "PodDisruptionBudget", "Deployment", "DaemonSet"} <= set(kinds)
    assert not {"Secret", "PersistentVolumeClaim"} & set(kinds)


@pytest.mark.parametrize(
    ("values", "remedy"),
    [
        ({}, "image.repository is not set; build deploy/Dockerfile"),
        (IMAGE | {"server": {"replicas": 2}}, "set server.database.existingSecret and server.s3"),
        (IMAGE | {"server": {"enabled": False}}, "set agent.serverUrl and tokens.existingSecret"),
        (IMAGE | {"agent": {"memorylimit": "1GB"}}, "'memorylimit' not allowed"),
    ],
)
def test_wrong_values_are_refused(kube, values, remedy):
    assert remedy in kube.helm("template", values=values).stderr


def test_a_stall_under_a_plan_outlives_its_pod(kube, admin):
    config = {"name": "quick", "job": "llama-1", "silence_s": 2, "triggers": ["hang"]}
    admin.post("configs", config | STEP_ENTRY)
    admin.post("plans", {"name": "pool", "config": "quick", "labels": {"pool": "southern"}})
    job = ("research", "llama-1")
    place = SimpleNamespace(name="south"), SimpleNamespace(pid=pid_of(kube, *job))
    await_steps(SimpleNamespace(viewer=admin), *place)
    plant(kube, job, "deadlock")

    def automatic():
        return [it for it in admin.get("records") if it["author"] == "gputap" and it["finished_us"]]

    (record,) = kube.wait_until(automatic, "a diagnosis")
    assert shares(record) == {"north": "completed", "south": "completed"}
    kube.api("DELETE", "namespaces/research/pods/llama-1")
    path = f"records/{record['id']}"

    def endings():
        return [(row["pod"], row["reason"]) for row in admin.get(path)["ended"] or []]

    killed = [("llama-1", "Deleted, then Error: container main exited with code 137")]
    kube.wait_until(lambda: endings() == killed, "the pod's exit reason")
    culprit = admin.get(f"{path}/report")["culprits"][0]
    assert culprit["host"] == "south" and "wait_for_storage" in culprit["location"]
    admin.delete("plans/pool")


def test_a_pod_that_joins_a_hosts_job_does_not_get_its_stall(kube, admin):
    env = {"TORCHELASTIC_RUN_ID": "copied", "WORLD_SIZE": "2"}
    kube.start_pod("rivals", "copycat", "north", *RANK, env=env | {"RANK": "0"})
    pod = await_rank(kube, admin, "north", "copycat")
    north = kube.nodes["north"]
    command = python("3.12"), WORKLOADS / "console_rank.py", "--plain"
    own = NodeJob(north, command, env | {"RANK": "1"})
    try:
        config = {"name": "copied", "job": "copied", "silence_s": 2, "triggers": ["hang"]}
        admin.post("configs", config | STEP_ENTRY)
        admin.post("plans", {"name": "north", "config": "copied", "nodes": ["north"]})
        history = "nodes/north/trace/history"
        kube.wait_until(lambda: admin.ask("GET", history).status == 200, "a watch")
        for pid in (pod["pid"], own.pid):
            await_steps(SimpleNamespace(viewer=admin), north, SimpleNamespace(pid=pid))
        own.plant("hang")
        north.run("sh", "-c", f"echo deadlock >/proc/{pod['pid']}/fd/0")

        def stalls():
            return [it for it in admin.get("records") if it.get("stall", {}).get("job") == "copied"]

        assert kube.wait_until(stalls, "a diagnosis")[0]["namespaces"] == []
        admin.delete("plans/north")
    finally:
        own.kill()


def test_the_agent_works_through_a_restart_of_the_api_server(kube, admin):
    def reasons():
        return " ".join(admin.get("nodes/north")["reasons"] or [])

    # Larger together than the agent reads at once, so it will list them by pages.
    for number in range(20):
        about = {"name": f"large-{number}", "annotations": {"notes": "x" * 250_000}}
        spec = {"nodeName": "north", "containers": [{"name": "c", "image": "test.invalid/none"}]}
        spec["nodeSelector"] = {"pool": "none"}  # which the kubelet turns down
        kube.api("POST", "namespaces/rivals/pods", {"metadata": about, "spec": spec})
    await_row(kube, admin, "north", "pods", name="large-0")
    kube.kill_api_server()
    kube.wait_until(lambda: "Kubernetes's API server: " in reasons(), "a warning")
    kube.start_api_server()
    finished(kube, admin, "diagnosis", {"pods": ["research/llama-0"]}, duration_s=0)
    kube.await_api_server()
    kube.api("PATCH", "nodes/north", {"metadata": {"labels": {"rack": "7"}}})
    kube.api("DELETE", "namespaces/rivals/pods/large-0?gracePeriodSeconds=0")
    await_row(kube, admin, "north", "pods", name="large-0", phase="Deleted")
    kube.wait_until(lambda: admin.get("nodes/north")["labels"].get("rack") == "7", "the label")
    kube.wait_until(lambda: not reasons(), "the warning to end")
    pods = admin.get("nodes/north")["pods"]
    assert sum(pod["name"].startswith("large") and pod["phase"] != "Deleted" for pod in pods) == 19
