"""The manifests, against a real Kubernetes API server on loopback. No pod runs."""

import secrets
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from forks import until
from ruamel.yaml import YAML
from servers import HOST, ROOT, Server, free_port

from expertbank.cli import parser
from expertbank.cluster import Cluster

MANIFESTS = ROOT / "infra" / "kubernetes"


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex()
    key = rsa.generate_private_key(65537, 2048)
    (folder / "key").write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
    )
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    store, peers, port = f"http://{HOST}:{free_port()}", f"http://{HOST}:{free_port()}", free_port()
    etcd = [
        "etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peers}",
    ]
    api = [
        "kube-apiserver", f"--etcd-servers={store}", f"--bind-address={HOST}", f"--advertise-address={HOST}",
        f"--secure-port={port}", "--endpoint-reconciler-type=none", "--cert-dir=certs", "--token-auth-file=tokens",
        "--authorization-mode=RBAC", "--service-account-issuer=test", "--service-account-key-file=key",
        "--service-account-signing-key-file=key", "--service-cluster-ip-range=10.0.0.0/24",
    ]  # fmt: skip
    common = [
        "kubectl", f"--server=https://{HOST}:{port}", f"--token={token}", "--insecure-skip-tls-verify",
        "--kubeconfig=/dev/null", f"--cache-dir={folder}/cache", "--namespace=team",
    ]  # fmt: skip

    def call(*arguments, stdin=None):
        return subprocess.run(
            [*common, *arguments], input=stdin, capture_output=True, text=True, check=False
        )

    with (
        Server(etcd, store, folder / "etcd.log", "/health"),
        Server(api, f"http://{HOST}:{port}", folder / "api.log"),
    ):
        until(lambda: call("get", "--raw", "/readyz").returncode == 0)
        call("create", "namespace", "team")
        call(
            "label",
            "namespace",
            "team",
            *(f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")),
        )
        yield call


@pytest.fixture(scope="module")
def built():
    return subprocess.check_output(["kustomize", "build", MANIFESTS], text=True)


def apply(kubectl, text, *options):
    return kubectl(
        "apply", "--validate=strict", "--warnings-as-errors", "--filename=-", *options, stdin=text
    )


def test_they_are_valid_and_meet_the_restricted_standard(kubectl, built):
    result = apply(kubectl, built, "--dry-run=server")
    assert result.returncode == 0, result.stderr
    loosened = built.replace("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true")
    assert "violate PodSecurity" in apply(kubectl, loosened, "--dry-run=server").stderr


def test_the_watcher_may_submit_runs_and_nothing_else(kubectl, built):
    assert apply(kubectl, built).returncode == 0

    def may(verb, resource, group=""):
        review = f"""
apiVersion: authorization.k8s.io/v1
kind: SubjectAccessReview
spec:
  user: system:serviceaccount:team:expertbank-watcher
  resourceAttributes: {{namespace: team, verb: {verb}, group: "{group}", resource: {resource}}}
"""
        return kubectl(
            "create", "--filename=-", "--output=jsonpath={.status.allowed}", stdin=review
        ).stdout

    assert [
        may(verb, "runs", "pipelines.kubeflow.org") for verb in ("create", "terminate", "delete")
    ] == [
        "true",
        "true",
        "false",
    ]
    assert [may("get", "secrets"), may("create", "pods")] == ["false", "false"]


def test_nothing_is_published_and_no_password_is_shipped(built):
    objects = list(YAML(typ="safe").load_all(built))
    assert not {each["kind"] for each in objects} & {"Secret", "Ingress"}
    assert {
        each["spec"].get("type", "ClusterIP") for each in objects if each["kind"] == "Service"
    } == {"ClusterIP"}


def test_no_pod_gets_a_sidecar_that_would_refuse_kubeflows_pods(built):
    pods = [
        e["spec"]["template"] for e in YAML(typ="safe").load_all(built) if e["kind"] == "Deployment"
    ]
    assert [pod["metadata"]["labels"]["sidecar.istio.io/inject"] for pod in pods] == ["false"] * 3
    commands = [
        [*c["command"], *c.get("args", [])] for pod in pods for c in pod["spec"]["containers"]
    ]
    own = [
        parser.build().parse_args(each[1:]).command for each in commands if each[0] == "expertbank"
    ]
    assert sorted(own) == ["serve", "watch"]


def test_the_watchers_command_and_cluster_file_are_valid(built):
    (watcher,) = (
        each
        for each in YAML(typ="safe").load_all(built)
        if (each["kind"], each["metadata"]["name"]) == ("Deployment", "expertbank-watcher")
    )
    (container,) = watcher["spec"]["template"]["spec"]["containers"]
    assert (
        parser.build().parse_args([*container["command"][1:], *container["args"]]).runner == "kfp"
    )
    assert Cluster.read(MANIFESTS / "cluster.yaml").image == container["image"] == Cluster.image
