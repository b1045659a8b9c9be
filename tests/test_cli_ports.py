"""`headrace ports`, and `headrace run --serve`."""

import json
import os
import re
import signal
import subprocess
from types import SimpleNamespace

import headrace as hr
import pytest
import yaml
from doors import Door, Gates, flow_of, foreign, write_flow
from rest import Client
from shell import COMMAND, headrace, headrace_json


@pytest.fixture
def saved(tmp_path):
    def save(flow):
        flow.save(tmp_path / "flow.json")
        return tmp_path / "flow.json"

    return save


@pytest.fixture
def edge(saved):
    return saved(flow_of(web=Door(port=8080, beacon=514), data=Gates(ports="9000-9002")))


def test_the_table_points_out_loopback(edge):
    lines = headrace("ports", edge).stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:4]] == [
        ["9000-9002", "TCP"],
        ["8080", "TCP"],
        ["514", "UDP"],
    ]
    assert "loopback" in lines[4] and '"web"' in lines[4]
    assert "loopback" not in headrace("ports", edge, "--listen-host", "0.0.0.0").stdout


def test_a_listener_that_names_loopback_is_not_sent_to_listen_host(saved):
    flow = saved(flow_of(web=Door(port=8080, address="127.0.0.1")))
    assert "name that host themselves" in headrace("ports", flow, "--listen-host", "0.0.0.0").stdout


def test_json_from_a_file_from_code_and_from_a_directory(edge, tmp_path):
    code = tmp_path / "edge.py"
    code.write_text(f"import headrace as hr\nflow = hr.Flow.load({str(edge)!r})")
    hr.Engine(tmp_path / "state", hr.Flow.load(edge)).close()
    for flow in (edge, f"{code}:flow", tmp_path / "state"):
        answer = headrace_json("ports", flow)
        assert answer["ports"] == [vars(one) for one in hr.listen_ports(edge)]
        assert (answer["ok"], answer["unjudged"]) == (True, [])


def test_kubernetes(edge):
    service, policy = yaml.safe_load_all(
        headrace("ports", edge, "--format", "kubernetes", "--name", "no").stdout
    )
    assert (service["kind"], policy["kind"]) == ("Service", "NetworkPolicy")
    assert service["spec"]["selector"] == policy["spec"]["podSelector"]["matchLabels"] == {"app": "no"}
    assert [one["port"] for one in service["spec"]["ports"]] == [9000, 9001, 9002, 8080, 514]
    assert service["spec"]["ports"][-1] == {
        "name": "udp-514",
        "protocol": "UDP",
        "port": 514,
        "targetPort": 514,
    }
    admitted = [
        {"protocol": "TCP", "port": 9000, "endPort": 9002},
        {"protocol": "TCP", "port": 8080},
        {"protocol": "UDP", "port": 514},
    ]
    assert policy["spec"]["ingress"] == [{"ports": admitted}]


def test_a_flow_without_ports_admits_nothing(saved):
    [policy] = yaml.safe_load_all(headrace("ports", saved(hr.Flow()), "--format", "kubernetes").stdout)
    assert (policy["spec"]["policyTypes"], policy["spec"]["ingress"]) == (["Ingress"], [])


def test_compose_names_each_port_once_whatever_the_components_are_called(saved):
    flow = flow_of(data=Gates(ports="20-22"), web=Door(port=22, beacon=53, address="127.0.0.2"))
    flow.add('x\n      - "1:1"\u2028\x85', Door(port=80))
    assert yaml.safe_load(headrace("ports", saved(flow), "--format", "compose").stdout) == {
        "services": {"headrace": {"ports": ["20-22:20-22/tcp", "53:53/udp", "80:80/tcp"]}}
    }


@pytest.mark.parametrize(
    ("options", "culprits"),
    [
        ("--deny udp", ["beacon"]),
        ("--allow 8000-8999", ["ports", "beacon"]),
        ("--allow 8000-9001,514/UDP", ["ports"]),
        ("--allow tcp --allow 514 --deny 514/tcp", []),
    ],
)
def test_a_policy(edge, options, culprits):
    done = headrace("ports", edge, *options.split(), code=int(bool(culprits)))
    assert re.findall(r'^error: "\w+": (\w+)', done.stderr, re.MULTILINE) == culprits


@pytest.mark.parametrize(
    ("options", "code"),
    [("--allow 1-65535", 1), ("--deny 22", 1), ("--deny udp", 0), ("--format compose", 1)],
)
def test_a_port_that_is_not_fixed_passes_only_where_its_number_does_not_matter(saved, options, code):
    done = headrace("ports", saved(flow_of(a=Door(port=0), b=Door(port="#{x}"))), *options.split(), code=code)
    assert done.stderr.count("error:") == 2 * code and "services" not in done.stdout


def test_clashes_unknown_types_and_typos(saved, tmp_path):
    assert (
        "is also the port of"
        in headrace("ports", saved(flow_of(a=Door(port=1), b=Door(port=1))), code=1).stderr
    )
    (tmp_path / "trap.py").write_text("open('ran', 'w')")
    unknown = write_flow(tmp_path / "unknown.json", foreign("x", "trap:Listener", propertyDescriptors=None))
    assert "trap:Listener" in headrace("ports", unknown, cwd=tmp_path).stdout
    assert "trap:Listener" in headrace("ports", unknown, "--strict", code=1).stderr
    assert "not a rule" in headrace("ports", unknown, "--deny", "upd", code=2).stderr
    assert not (tmp_path / "ran").exists()


def test_run_serves_until_it_is_told_to_stop(saved, tmp_path):
    (tmp_path / "users.json").write_text(json.dumps({"ana": "her password"}))
    options = ["--state", tmp_path / "state", "--serve", "--admin", "ana", "--users", tmp_path / "users.json"]
    command = [*COMMAND, "run", saved(flow_of(web=Door(port=0))), *options]
    with subprocess.Popen(
        command, cwd=os.path.dirname(__file__), stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            url, token = re.fullmatch(
                r"Serving (\S+) with the token (\S+)\n", process.stderr.readline()
            ).groups()
            listening = process.stderr.readline()
            api = Client(SimpleNamespace(url=url, token=token))
            [port] = api("GET /flow/listen-ports").json()["listenPorts"]
            assert listening == f"web listens on {port['boundAddress']}/TCP\n"
            assert api("POST /access/token", body="username=ana&password=her+password").status == 201
            assert "Running" in process.stderr.readline()
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_run_refuses_to_serve_beyond_loopback_in_the_clear(saved, tmp_path):
    done = headrace("run", saved(hr.Flow()), "--serve", "0.0.0.0:0", code=1, cwd=tmp_path)
    assert "TLS" in done.stderr


def test_a_number_that_is_no_port_is_an_error(saved):
    assert "70000, which is no port" in headrace("ports", saved(flow_of(web=Door(port=70000))), code=1).stderr
