"""A real Kubernetes cluster inside namespaces, on a network that leads nowhere else.

The desk runs etcd and the control plane; north and south each a kubelet and containerd, in cgroups
of their own. The thread that makes the cluster stays in the desk's network until it closes it.
"""

import contextlib
import ctypes
import http.client
import json
import os
import re
import signal
import ssl
import subprocess
import time
from pathlib import Path

import pytest
from cluster import ADDRESSES, Cluster, run
from console_nodes import CLONE_NEWNET, NodeJob
from harness import CACHE, PATIENCE, ROOT, WORKLOADS, python, wait_until
from kube_images import TAG, TOOLS, write_images
from loading import own_cgroup

PROGRAMS, CONTAINERD = CACHE / "kubernetes/bin", CACHE / "containerd/usr"
CHART = ROOT / "deploy/helm/gputap"
API = ADDRESSES["desk"]  # also the first of the services' addresses, so no kube-proxy is needed
ADMIN = "admin-of-the-test-cluster"
POD_RANGES = {"north": ("10.77.0.64", "10.77.0.127"), "south": ("10.77.0.128", "10.77.0.191")}
CGROUPS = ("cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids")
CONTROLLERS = (
    "daemonset,deployment,replicaset,serviceaccount,root-ca-cert-publisher,persistentvolume-binder"
)
# A kubelet sets these for the whole machine, unless it finds them so.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
# What containerd does by itself where cgroups are of version 2.
RUNC_WITH_CGROUP_NAMESPACES = r"""#!/bin/sh
for word; do
    [ "$last" != --bundle ] || sed -i 's/"namespaces":\[/&{"type":"cgroup"},/' "$word/config.json"
    last=$word
done
exec runc "$@"
"""
QUIET = {"GOGC": "400", "no_proxy": "*", "NO_PROXY": "*"}


@contextlib.contextmanager
def in_network_of(pid):
    with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{pid}/ns/net") as theirs:
        assert ctypes.CDLL(None).setns(theirs.fileno(), CLONE_NEWNET) == 0
        try:
            yield
        finally:
            assert ctypes.CDLL(None).setns(ours.fileno(), CLONE_NEWNET) == 0


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


class Kubernetes(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.ca_file = folder, folder / "api.crt"

    def start(self):
        if not all(Path("/sys/fs/cgroup", name, "tasks").exists() for name in CGROUPS):
            pytest.skip("the test's kubelets are confined by cgroups of version 1")
        self._groups = {name: self.enter_context(own_cgroup(name)) for name in CGROUPS}
        hosts = self.enter_context(contextlib.closing(Cluster(self.folder, has_ssh=False)))
        self.desk, self.nodes = hosts.desk, {"north": hosts.north, "south": hosts.south}
        self.enter_context(in_network_of(self.desk.pid))
        self._write_credentials()
        storage = f"--data-dir={self.folder}/etcd", "--unsafe-no-fsync"
        self._serve(self.desk, PROGRAMS / "etcd", *storage)
        self.start_api_server()
        write_images(self.folder / "images.tar")
        for node in self.nodes.values():
            self._prepare_node(node)
            self._start_containerd(node)
        self.await_api_server()
        duties = [f"--controllers={CONTROLLERS}", f"--root-ca-file={self.ca_file}"]
        for program, flags in {"controller-manager": duties, "scheduler": []}.items():
            flags += [f"--kubeconfig={self.config}", "--leader-elect=false", "--secure-port=0"]
            self._serve(self.desk, PROGRAMS / f"kube-{program}", *flags)
        for node in self.nodes.values():
            self._start_kubelet(node)
        return self

    def _serve(self, host, *command):
        path = f"{CONTAINERD}/bin:{os.environ['PATH']}"
        with (host.folder / f"{Path(command[0]).name}.log").open("a") as log:
            command = ("sh", "-c", 'exec "$@" >&2', "sh", *command)
            if host is not self.desk:
                command = ("sh", host.folder / "confine", "env", f"PATH={path}", *command)
            job = NodeJob(host, command, QUIET, stderr=log)
        self.callback(job.kill)
        return job

    def _write_credentials(self):
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        names = ("-subj", "/CN=api", "-addext", f"subjectAltName=IP:{API}")
        files = ("-keyout", self.folder / "api.key", "-out", self.ca_file)
        run("openssl", "req", "-x509", *key, *names, *files)
        (self.folder / "tokens.csv").write_text(f"{ADMIN},admin,1,system:masters\n")
        place = {"server": f"https://{API}", "certificate-authority": str(self.ca_file)}
        config = {
            "clusters": [{"name": "test", "cluster": place}],
            "users": [{"name": "test", "user": {"token": ADMIN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.config = write_json(self.folder / "kubeconfig", config)
        self.config.chmod(0o600)
        self._tls = ssl.create_default_context(cafile=self.ca_file)

    def start_api_server(self):
        key = self.folder / "api.key"
        self.api_server = self._serve(
            self.desk,
            PROGRAMS / "kube-apiserver",
            *("--etcd-servers=http://127.0.0.1:2379", "--service-cluster-ip-range=10.77.0.0/27"),
            *(f"--advertise-address={API}", "--secure-port=443", "--authorization-mode=RBAC"),
            *(f"--tls-cert-file={self.ca_file}", f"--tls-private-key-file={key}"),
            f"--token-auth-file={self.folder}/tokens.csv",
            *(
                f"--service-account-key-file={self.ca_file}",
                f"--service-account-signing-key-file={key}",
            ),
            f"--service-account-issuer=https://{API}",
            *("--disable-admission-plugins=TaintNodesByCondition", "--allow-privileged=false"),
        )

    def await_api_server(self):
        def is_ready():
            assert self.api_server.process.poll() is None, "see kube-apiserver.log"
            with contextlib.suppress(OSError):
                return self.request("GET", "/readyz")[0] == 200

        wait_until(is_ready, "the API server")

    def kill_api_server(self):
        self.api_server.signal(signal.SIGKILL)

    def _prepare_node(self, node):
        """Its cgroups, /var and kernel settings are its own, and its pods join the one network."""
        folder, address = node.folder, ADDRESSES[node.name]
        steps, entries = [], []
        for name, parent in self._groups.items():
            for group in (parent, parent / node.name):
                group.mkdir(exist_ok=True)
                for setting in ("cpuset.cpus", "cpuset.mems") if name == "cpuset" else ():
                    (group / setting).write_text((group.parent / setting).read_text())
            steps.append(f"mkdir -p /run/cgroup/{name}; mount --bind {group} /run/cgroup/{name}")
            entries.append(f"echo 0 >/sys/fs/cgroup/{name}/cgroup.procs\n")
        (folder / "confine").write_text(f'set -e\n{"".join(entries)}exec unshare --cgroup "$@"')
        steps.insert(0, "mkdir /run/cgroup; mount -t tmpfs none /run/cgroup")
        steps.append("umount -R /sys/fs/cgroup; mount --move /run/cgroup /sys/fs/cgroup")
        for name, value in KERNEL_SETTINGS.items():
            steps.append(f"echo {value} >/run/{Path(name).name}")
            steps.append(f"mount --bind -o ro /run/{Path(name).name} /proc/sys/{name}")
        steps += [
            f"mkdir -p {folder}/var; mount --bind {folder}/var /var; ln -s /run /var/run",
            "touch /run/kmsg; mount --bind /run/kmsg /dev/kmsg",
            "mount --make-rshared /",
            f"ip link add pods type bridge; ip addr flush eth0; ip addr add {address}/24 dev pods",
            "ip link set eth0 master pods; ip link set pods up",
        ]
        node.run("sh", "-ec", "\n".join(steps))
        first, last = POD_RANGES[node.name]
        addresses = {"subnet": "10.77.0.0/24", "rangeStart": first, "rangeEnd": last}
        bridge = {"type": "bridge", "bridge": "pods"}
        bridge["ipam"] = {"type": "host-local", "ranges": [[addresses]]}
        network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}
        write_json(folder / "cni/pods.conflist", network)

    def _start_containerd(self, node):
        folder, runc = node.folder, "runc"
        if node.name == "south":
            runc = folder / "runc"
            runc.write_text(RUNC_WITH_CGROUP_NAMESPACES)
            runc.chmod(0o755)
        (folder / "containerd.toml").write_text(f"""
            version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{TOOLS}:{TAG}"
            restrict_oom_score_adj = true
            disable_hugetlb_controller = true
            cni = {{bin_dir = "{CONTAINERD}/lib/cni", conf_dir = "{folder}/cni"}}
            [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
            runtime_type = "io.containerd.runc.v2"
            options = {{BinaryName = "{runc}"}}
            """)
        self._serve(node, CONTAINERD / "bin/containerd", f"--config={folder}/containerd.toml")

    def _start_kubelet(self, node):
        self.ctr(node.name, "images", "import", self.folder / "images.tar")
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "protectKernelDefaults": True,
            "failSwapOn": False,
            "oomScoreAdj": 0,
            "makeIPTablesUtilChains": False,
            "enableServer": False,
            "healthzPort": 0,
            "resolvConf": "",
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
            "localStorageCapacityIsolation": False,
            "evictionHard": {"memory.available": "1Mi"},
            "imageGCHighThresholdPercent": 100,
            "authentication": {"webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "tlsCertFile": str(self.ca_file),
            "tlsPrivateKeyFile": str(self.folder / "api.key"),
        }
        flags = [f"--config={write_json(node.folder / 'kubelet.json', config)}"]
        flags += [f"--kubeconfig={self.config}", f"--node-ip={ADDRESSES[node.name]}"]
        self._serve(node, PROGRAMS / "kubelet", *flags, f"--node-labels=pool={node.name}ern")

    def ctr(self, node, *arguments):
        return self.nodes[node].run(CONTAINERD / "bin/ctr", "--namespace=k8s.io", *arguments)

    def request(self, method, path, body=None, token=ADMIN):
        """A body that is text is YAML."""
        is_yaml = isinstance(body, str)
        kind = "yaml" if is_yaml else "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {token}", "Content-Type": f"application/{kind}"}
        link = http.client.HTTPSConnection(API, context=self._tls, timeout=PATIENCE)
        with contextlib.closing(link):
            link.request(method, path, body if is_yaml else body and json.dumps(body), headers)
            answer = link.getresponse()
            return answer.status, answer.read()

    def api(self, method, path, body=None, **options):
        """A path without a leading slash is below /api/v1/."""
        status, text = self.request(method, re.sub("^(?!/)", "/api/v1/", path), body, **options)
        assert status < 300, text
        return json.loads(text)

    def try_out(self, manifest):
        """Has the API server validate it strictly under another name, and returns its kind."""
        version, kind = re.search(r"apiVersion: (.*)\nkind: (.*)", manifest).groups()
        path = "/api/v1" if version == "v1" else f"/apis/{version}"
        path += "" if kind.startswith("Cluster") else "/namespaces/gputap"
        path += f"/{kind.lower()}{'es' if kind.endswith('s') else 's'}"
        renamed = re.sub(r"\n  name: .*", "\n  name: trial", manifest, count=1)
        return self.api("POST", f"{path}?dryRun=All&fieldValidation=Strict", renamed)["kind"]

    def helm(self, *arguments, values):
        """The release is always gputap, in the namespace of that name."""
        file = write_json(self.folder / "values.json", values)
        command = [PROGRAMS / "helm", *arguments, "gputap", CHART, "-n", "gputap", "-f", file]
        env = {"HOME": str(self.folder), "KUBECONFIG": str(self.config), **QUIET}
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=env)

    def logs(self, node, pod, stream="std..."):
        files = sorted(self.nodes[node].folder.glob(f"var/log/pods/*_{pod}*/*/*.log"))
        text = "".join(file.read_text() for file in files)
        pieces = re.findall(rf"^\S+ {stream} ([FP]) (.*)", text, re.MULTILINE)
        return "".join(piece + "\n" * (is_full == "F") for is_full, piece in pieces)

    def await_pod(self, namespace, name, *phases):
        """The one whose name starts so, in one of the phases or else running."""

        def find():
            for pod in self.api("GET", f"namespaces/{namespace}/pods")["items"]:
                about = pod["metadata"]
                if about["name"].startswith(name) and "deletionTimestamp" not in about:
                    return pod["status"]["phase"] in (phases or ["Running"]) and pod

        return self.wait_until(find, f"the pod {name}")

    @staticmethod
    def wait_until(condition, what):
        """Asking often would keep the API server from its work."""
        return wait_until(lambda: condition() or time.sleep(0.15), what)

    def start_pod(self, namespace, name, node, *arguments, env=None, container=None, **spec):
        """Python, as a plain user with no privileges, on a read-only root."""
        folders = {"python": python("3.12").parents[1], "job": WORKLOADS}
        limits = {"runAsUser": 1000, "runAsGroup": 1000, "readOnlyRootFilesystem": True}
        limits |= {"capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}
        main = {
            "name": "main",
            "image": f"{TOOLS}:{TAG}",
            "imagePullPolicy": "Never",
            "command": ["/python/bin/python", "-S", *arguments],
            "env": [{"name": key, "value": value} for key, value in (env or {}).items()],
            "stdin": True,
            "securityContext": limits,
            "volumeMounts": [
                {"name": it, "mountPath": f"/{it}", "readOnly": True} for it in folders
            ],
        }
        spec |= {"nodeName": node, "restartPolicy": "Never", "terminationGracePeriodSeconds": 1}
        spec["volumes"] = [{"name": it, "hostPath": {"path": str(folders[it])}} for it in folders]
        spec["containers"] = [main | (container or {})]
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        account = f"/api/v1/namespaces/{namespace}/serviceaccounts/default"
        self.wait_until(lambda: self.request("GET", account)[0] == 200, "a service account")
        self.api("POST", f"namespaces/{namespace}/pods", {"metadata": {"name": name}, "spec": spec})

    @staticmethod
    def container_of(pod):
        return pod["status"]["containerStatuses"][0]["containerID"].split("/")[-1]

    def pid_of(self, pod):
        """On its node."""
        tasks = self.ctr(pod["spec"]["nodeName"], "tasks", "list")
        return int(re.search(rf"{self.container_of(pod)} +(\d+)", tasks)[1])
