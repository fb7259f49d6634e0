"""etcd, kube-apiserver, the scheduler and the controller manager, as children of this process."""

import json
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.lab.api import Api, url
from tests.lab.certificates import issue
from tests.support.programs import free_port, free_ports, require, wait_for

HPA = "horizontal-pod-autoscaler"
CONTROLLERS = (
    *("deployment", "replicaset", "job", "disruption", "resourcequota", "garbage-collector"),
    *("namespace", "serviceaccount", "clusterrole-aggregation", HPA),
)
UNTHROTTLED = ("--kube-api-qps=500", "--kube-api-burst=1000")
QUICK_HPA = tuple(
    f"--{HPA}-{flag}"
    for flag in (
        "sync-period=500ms",
        "downscale-stabilization=5s",
        "cpu-initialization-period=0s",
        "initial-readiness-delay=0s",
    )
)
USERS = {
    "admin": "system:masters",  # the tests themselves
    "kubelet": "system:masters",
    "system:kube-controller-manager": "control-plane",
    "system:kube-scheduler": "control-plane",
}
WRITES = ["create", "update", "patch", "delete", "deletecollection"]
AUDITED_HPA = f"system:serviceaccount:kube-system:{HPA}"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Metadata", "users": [AUDITED_HPA]},
        {"level": "None", "users": [*USERS, "system:apiserver"]},
        {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
        {"level": "None", "resources": [{"group": "authorization.k8s.io"}]},  # "may I?" is sent as a create
        {"level": "Request", "verbs": WRITES},
        {"level": "Metadata"},
    ],
}


class Cluster:
    """`with Cluster() as cluster:` is ready in a few seconds. `cluster.api` is its administrator."""

    def __init__(self, controllers=CONTROLLERS, flags=(*UNTHROTTLED, *QUICK_HPA)):
        self._controllers, self._flags = controllers, flags
        self._processes = {}
        self._tokens = {user: secrets.token_hex(16) for user in USERS}

    def __enter__(self):
        with ExitStack() as self._cleanup:
            self.folder = Path(tempfile.mkdtemp(prefix="lab-"))
            self._cleanup.callback(shutil.rmtree, self.folder)
            self._cleanup.callback(lambda: [self.stop(name) for name in reversed(list(self._processes))])
            self._start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _start(self):
        authority = issue(self.folder, "ca")
        for name in ("server", "front-proxy", "accounts"):
            issue(self.folder, name, authority)
        rows = (f"{self._tokens[user]},{user},{user},{group}\n" for user, group in USERS.items())
        (self.folder / "tokens.csv").write_text("".join(rows))
        (self.folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        self._etcd, peer = (f"http://127.0.0.1:{port}" for port in free_ports(2))
        self._spawn(
            "etcd",
            "etcd",
            *("--name=lab", "--data-dir=etcd", f"--initial-cluster=lab={peer}"),
            *(f"--listen-client-urls={self._etcd}", f"--advertise-client-urls={self._etcd}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            "--unsafe-no-fsync",
        )
        self._port = free_port()
        self.server, self.ca = f"https://127.0.0.1:{self._port}", str(self.folder / "ca.crt")
        self.api = self.api_as("admin")
        self.start_apiserver()
        self._start_component("scheduler", "kube-scheduler", *UNTHROTTLED)
        self.start_controllers("controllers", self._controllers, self._flags)
        self._await(url("serviceaccounts", "default", "default"))

    def start_apiserver(self):
        """Also after `stop("apiserver")`: it comes back on the same port with the same data."""
        self._spawn(
            "apiserver",
            "kube-apiserver",
            *(f"--etcd-servers={self._etcd}", f"--secure-port={self._port}", "--profiling=false"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.96.0.0/16"),
            *("--tls-cert-file=server.crt", "--tls-private-key-file=server.key"),
            *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--anonymous-auth=false"),
            *(f"--service-account-issuer={self.server}", "--service-account-key-file=accounts.key"),
            "--service-account-signing-key-file=accounts.key",
            *("--proxy-client-cert-file=front-proxy.crt", "--proxy-client-key-file=front-proxy.key"),
            *("--audit-policy-file=audit.json", "--audit-log-path=audit.log", "--audit-log-maxsize=2000"),
            "--disable-admission-plugins=TaintNodesByCondition",  # no controller here would lift its taint
        )
        self._await("/readyz")

    def start_controllers(self, name, controllers, flags=()):
        chosen = ",".join(f"{controller}-controller" for controller in controllers)
        own_identities = "--use-service-account-credentials"
        self._start_component(
            name, "kube-controller-manager", own_identities, f"--controllers={chosen}", *flags
        )

    def stop(self, name):
        process = self._processes.pop(name)
        process.kill()  # the state is thrown away, so nothing needs a graceful end
        process.wait()

    def token(self, user):
        """`user` is one of USERS, or an existing service account as "namespace/name"."""
        if user not in self._tokens:
            namespace, name = user.split("/")
            asked = {"spec": {"expirationSeconds": 86400}}
            granted = self.api.request("POST", url("serviceaccounts", namespace, f"{name}/token"), asked)
            self._tokens[user] = granted["status"]["token"]
        return self._tokens[user]

    def api_as(self, user):
        return Api(self.server, self.ca, self.token(user))

    def kubeconfig(self, user="admin", server=None):
        """The path of a kubeconfig for `user`. `server` sends it through a proxy."""
        path = self.folder / f"{secrets.token_hex(4)}.kubeconfig"
        cluster = {"server": server or self.server, "certificate-authority": self.ca}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": self.token(user)}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        path.write_text(json.dumps(config))
        return str(path)

    def kubectl(self, *arguments, stdin=None):
        command = [
            require("kubectl"),
            "--kubeconfig",
            self.kubeconfig(),
            "--cache-dir",
            self.folder / "cache",
        ]
        done = subprocess.run(
            [*command, *arguments], input=stdin, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise RuntimeError(f"kubectl {arguments}: {done.stderr}")
        return done.stdout

    def audit(self, namespace=None):
        """Requests by the HPA and by every identity that the tests made.

        Their writes have a `requestObject`.
        """
        lines = (self.folder / "audit.log").read_text().split("\n")[:-1]  # the last may be half written
        wanted = f'"namespace":"{namespace}"' if namespace else ""
        events = (json.loads(line) for line in lines if wanted in line)
        return [e for e in events if (e["stage"] == "ResponseStarted") == (e["verb"] == "watch")]

    def writes(self, namespace=None):
        """The audited writes, refused ones too, without the HPA's."""
        events = self.audit(namespace)
        return [e for e in events if e["verb"] in WRITES and e["user"]["username"] != AUDITED_HPA]

    def _start_component(self, name, program, *flags):
        identity = f"--kubeconfig={self.kubeconfig(f'system:{program}')}"
        self._spawn(name, program, identity, "--secure-port=0", "--leader-elect=false", *flags)

    def _spawn(self, name, program, *flags):
        with (self.folder / f"{name}.log").open("a") as log:
            self._processes[name] = subprocess.Popen(
                [require(program), *flags], stdout=log, stderr=log, cwd=self.folder, env={"GOGC": "200"}
            )

    def _await(self, path):
        def answers():
            for name, process in self._processes.items():
                if process.poll() is not None:
                    raise RuntimeError(f"{name} ended: {(self.folder / f'{name}.log').read_text()[-800:]}")
            return self.api.answers(path)

        wait_for(answers, timeout=180)
