"""Finding what a flow listens on: before it runs, in its files, and in an engine."""

import json
import socket
import sys

import headrace as hr
import pytest
from doors import Door, Gates, Guest, Hall, flow_of, foreign, write_flow
from headrace.processors import ListenFTP, ListenHTTP, ListenSyslog, UpdateAttribute
from headrace.services import WebSocketServer
from rest import Client
from servers import free_port


def brief(ports):
    return [(one.component, one.property, one.port, one.transport) for one in ports]


def varied():
    inner = flow_of(
        {"port": 8002}, door=Door(port="#{port}", beacon="#{outer}", address="#{host}"), hall=Hall()
    )
    flow = flow_of(
        {"port": 8001, "outer": 8003, "host": "127.0.0.9"},
        door=Door(port="#{port}"),
        gates=Gates(ports="9000-9001"),
        inner=inner,
        tag=UpdateAttribute({"Port": "1"}),
        upper=hr.Transform(str.upper),
    )
    flow.connect("door", "tag")
    flow.connect("tag", "upper")
    return flow


VARIED = [
    ("door", "port", 8001, "TCP"),
    ("gates", "ports", 9000, "TCP"),
    ("gates", "ports", 9001, "TCP"),
    ("inner/door", "port", 8002, "TCP"),
    ("inner/door", "beacon", 8003, "UDP"),
    ("inner/hall", "port", 7400, "TCP"),
]


def test_ports_are_found_through_groups_and_parameters():
    ports = varied().listen_ports()
    assert (brief(ports), ports.unjudged) == (VARIED, [])
    assert ports[0] == hr.DiscoveredPort(
        8001, "TCP", ["http/1.1", "h2"], "127.0.0.1", "door", "Processor", "doors:Door", "port", "#{port}"
    )
    assert (ports[-1].component_type, ports[-1].application_protocols) == ("ControllerService", ["ws"])
    hosts = {one.component: one.host for one in varied().listen_ports(listen_host="0.0.0.0")}
    assert (hosts["door"], hosts["inner/door"]) == ("0.0.0.0", "127.0.0.9")
    assert "9000-9001" in repr(ports) and list(ports.to_polars()["port"]) == [one[2] for one in VARIED]


@pytest.mark.parametrize("name", ["flow.json", "flow.json.gz"])
def test_a_saved_flow_gives_the_same_answer_without_its_code(tmp_path, monkeypatch, name):
    expected = varied().listen_ports()
    varied().save(tmp_path / name)
    monkeypatch.setitem(sys.modules, "doors", None)
    hr.Flow.load(tmp_path / name).save(tmp_path / "again.json")
    for ports in map(hr.listen_ports, [tmp_path / name, tmp_path / "again.json"]):
        assert (ports, ports.unjudged) == (expected, [])


def test_a_saved_flow_describes_its_ports_as_nifi_does(tmp_path):
    flow_of(door=Door(port=80)).save(tmp_path / "flow.json")
    [door] = json.loads((tmp_path / "flow.json").read_text())["flowContents"]["processors"]
    assert {name: one["listenPortDefinition"] for name, one in door["propertyDescriptors"].items()} == {
        "port": {"transportProtocol": "TCP", "applicationProtocols": ["http/1.1", "h2"]},
        "beacon": {"transportProtocol": "UDP", "applicationProtocols": []},
    }


def test_connectors_answer_alike_in_code_in_an_engine_and_in_its_directory(state):
    class Edge(hr.Connector):
        port = hr.Property(int)

        def build_flow(self):
            return flow_of({"port": self.port}, door=Door(port="#{port}"))

    connectors = {"default": varied(), "edge": Edge(port=8100)}
    expected = sorted([*VARIED, ("edge/door", "port", 8100, "TCP")], key=lambda one: one[0])
    with hr.Engine(state, connectors=connectors) as engine:
        assert brief(engine.listen_ports()) == brief(hr.listen_ports(connectors)) == expected
    for ports in map(hr.listen_ports, [state, state / "flow.json.gz"]):
        assert (ports, ports.unjudged) == (hr.listen_ports(connectors), [])


@pytest.mark.parametrize("value", [None, "#{missing}", "#{empty}", "${PORT}", "http", "70000", "#{secret}"])
def test_a_port_that_cannot_be_resolved_is_still_listed(tmp_path, value):
    flow = flow_of({"empty": None, "secret": hr.Secret("8080")}, door=Door(port=value))
    flow.save(tmp_path / "flow.json")
    for [port] in (flow.listen_ports(), hr.listen_ports(tmp_path / "flow.json")):
        assert (port.port, port.transport, port.declared) == (None, "TCP", value)
        assert port.application_protocols == ["http/1.1", "h2"]


def test_unknown_types_are_discovered_by_their_descriptors_or_else_named(tmp_path):
    path = write_flow(
        tmp_path / "flow.json",
        foreign("described", "com.example.Anything", "UDP", "6000"),
        foreign("unset", "com.example.Anything", "TCP"),
        foreign("silent", "com.example.ListenSomething", None, "6001"),
        foreign("mail", "org.apache.nifi.processors.email.ListenSMTP", properties={"SMTP_PORT": "25"}),
        foreign("python", "trap:Listener", propertyDescriptors=None),
        controllerServices=[foreign("cache", "org.apache.nifi.distributed.cache.server.map.MapCacheServer")],
        reportingTasks=[{"type": "com.example.Reporter"}],
        connectors=[{"name": "closed", "type": "com.example.Connector"}],
    )
    for ports in (hr.listen_ports(path), hr.Flow.load(path).listen_ports()):
        assert brief(ports) == [
            ("cache", "Port", 4557, "TCP"),
            ("described", "Socket", 6000, "UDP"),
            ("mail", "SMTP_PORT", 25, "TCP"),
            ("unset", "Socket", None, "TCP"),
        ]
        assert ports.unjudged == [
            "com.example.Connector",
            "com.example.ListenSomething",
            "com.example.Reporter",
            "trap:Listener",
        ]
        assert "trap:Listener" in repr(ports)


@pytest.mark.parametrize("listen", ["TCP", {}, {"transportProtocol": "TCP", "applicationProtocols": [1]}])
def test_a_damaged_definition_is_an_error_and_not_silence(tmp_path, listen):
    door = foreign(
        "door", "com.example.Door", propertyDescriptors={"Socket": {"listenPortDefinition": listen}}
    )
    with pytest.raises(hr.InvalidFlowError, match=r"flow\.json.*door: Socket"):
        hr.listen_ports(write_flow(tmp_path / "flow.json", door))


def test_real_nifi_files(shared):
    folder = shared / "nifi/flows"
    for name, expected in json.loads((folder / "ports.json").read_text()).items():
        found = [
            (one.component_class, one.declared, one.port, one.transport)
            for one in hr.listen_ports(folder / name)
        ]
        wanted = [(one["type"], one["declared"], one["port"], one["transport"].upper()) for one in expected]
        assert sorted(found) == sorted(wanted), name


def test_the_built_in_listeners_are_found_in_a_saved_flow_even_under_other_types(tmp_path):
    flow = flow_of(
        ftp=ListenFTP(2121, passive_ports="2200-2201"),
        logs=ListenSyslog(udp_port=514),
        web=ListenHTTP(80),
        ws=WebSocketServer(81),
    )
    expected = [(2121, "TCP"), (2200, "TCP"), (2201, "TCP"), (514, "UDP"), (80, "TCP"), (81, "TCP")]
    path = tmp_path / "flow.json"
    flow.save(path)
    assert hr.listen_ports(path) == flow.listen_ports()
    path.write_text(path.read_text().replace('"type": "org.apache.nifi.', '"type": "com.example.'))
    assert [(one.port, one.transport) for one in hr.listen_ports(path)] == expected


@pytest.mark.parametrize(
    ("type", "properties", "expected"),
    [
        ("ListenHTTP", {}, [("Listening Port", None, "TCP")]),
        ("ListenSyslog", {"Port": "514", "Protocol": "TCP"}, [("TCP Port", 514, "TCP")]),
        ("ListenSyslog", {}, [("UDP Port", None, "UDP"), ("TCP Port", None, "TCP")]),
        ("ListenSyslog", {"Port": "514"}, [("UDP Port", 514, "UDP")]),
        ("ListenSyslog", {"TCP Port": "1", "UDP Port": "2", "Protocol": "UDP"}, [("UDP Port", 2, "UDP")]),
        ("ListenSyslog", {"Port": "514", "Protocol": "#{missing}"}, None),
    ],
    ids=str,
)
def test_nifis_own_listeners_as_files_have_them(tmp_path, type, properties, expected):
    listener = foreign("x", f"org.apache.nifi.processors.standard.{type}", properties=properties)
    ports = hr.listen_ports(write_flow(tmp_path / "flow.json", listener))
    assert (None if ports.unjudged else [one[1:] for one in brief(ports)]) == expected


def test_port_0_is_the_real_port_while_it_runs_and_stop_frees_it():
    with hr.Engine(None, flow_of(door=Door(port=0), hall=Hall(port=0), guest=Guest(hall="hall"))) as engine:
        idle = engine.listen_ports()
        assert [(one.port, one.state, one.bound_address) for one in idle] == [(0, "stopped", None)] * 2
        engine.start()
        ports, answer = engine.listen_ports(), Client(engine.serve())("GET /flow/listen-ports").json()
        for one, told in zip(ports, answer["listenPorts"], strict=True):
            socket.create_connection((one.host, one.port)).close()
            assert (one.state, one.declared, one.bound_address) == ("running", "0", f"127.0.0.1:{one.port}")
            assert (told["portNumber"], told["boundAddress"], told["state"]) == (
                one.port,
                one.bound_address,
                "RUNNING",
            )
        engine.stop()
        assert engine.listen_ports() == idle
        for one in ports:
            socket.create_server((one.host, one.port)).close()


@pytest.mark.parametrize(
    "setting", [{"listen_host": "127.0.0.2"}, {"properties": {"headrace.listen.host": "127.0.0.2"}}]
)
def test_one_setting_moves_every_listener_without_a_host_of_its_own(setting):
    with hr.Engine(
        None, flow_of(a=Door(port=0), b=Door(port=0, address="127.0.0.3")), True, **setting
    ) as engine:
        assert [one.bound_address.split(":")[0] for one in engine.listen_ports()] == [
            "127.0.0.2",
            "127.0.0.3",
        ]


@pytest.mark.parametrize(
    ("first", "second", "clashes"),
    [
        (Door(port=8000), Door(port=8000), True),
        (Door(port=7400), Hall(), True),
        (Door(port=9005), Gates(ports="9000-9009"), True),
        (Gates(ports="9000-9009"), Gates(ports="9005-9020"), True),
        (Door(port=8000, address="0.0.0.0"), Door(port=8000, address="127.0.0.2"), True),
        (Door(port=8000, address="::"), Door(port=8000), True),
        (Door(port=8000, address="localhost"), Door(port=8000), True),
        (Door(port=8000, beacon=8000), Door(port=8001), False),
        (Door(port=8000, address="127.0.0.2"), Door(port=8000), False),
        (Door(port=8000, address="0.0.0.0"), Door(port=8000, address="::1"), False),
        (Door(port=0), Door(port=0), False),
    ],
    ids=repr,
)
def test_a_clash_is_a_validation_error(tmp_path, first, second, clashes):
    flow = flow_of(a=first, group=flow_of(b=second))
    flow.save(tmp_path / "flow.json")
    for report in (flow.report(), hr.Flow.load(tmp_path / "flow.json").report()):
        assert [problem.component for problem in report] == ["group/b"] * clashes
    if clashes:
        with pytest.raises(
            hr.InvalidFlowError, match=r'"group/b": \w+: TCP port \d+ is also the ports? of "a"'
        ):
            hr.Engine(None, flow)
    else:
        hr.Engine(None, flow).close()


def test_a_change_to_a_taken_port_leaves_the_old_flow_listening():
    with hr.Engine(None, connectors={"a": flow_of(door=Door(port=free_port()))}, start=True) as engine:
        [before] = engine.listen_ports()
        with pytest.raises(hr.InvalidFlowError, match='is also the port of "a/door"'):
            engine.update(flow_of(door=Door(port=before.port)), name="b")
        with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(hr.StartError, match="in use"):
            engine.update(flow_of(door=Door(port=taken.getsockname()[1])), name="a")
        assert engine.listen_ports() == [before]
        socket.create_connection((before.host, before.port)).close()


def test_a_listener_that_fails_to_start_has_no_address():
    class Halfway(Door):
        def on_start(self):
            super().on_start()
            self.on_stop()
            raise OSError("no luck")

    with hr.Engine(None, flow_of(door=Halfway(port=0))) as engine:
        with pytest.raises(hr.StartError):
            engine.start()
        assert [(one.port, one.bound_address) for one in engine.listen_ports()] == [(0, None)]


@pytest.mark.parametrize(
    "member", [Door(port=70_000), Door(port=-1), Door(port="1-2"), Gates(ports="9-1")], ids=repr
)
def test_what_is_no_port_is_refused(member):
    with pytest.raises(hr.InvalidFlowError, match=r'"door": ports?: .* is not a'):
        hr.Engine(None, flow_of(door=member))


def test_a_wrong_declaration_raises_where_it_is_made():
    with pytest.raises(ValueError, match='"TCP" or "UDP"'):
        hr.ListenPort("HTTP")
    with pytest.raises(TypeError, match="listen port"):
        hr.Property(float, listen_port=hr.ListenPort("TCP"))
    with pytest.raises(TypeError, match="no property 'hots'"):
        type(
            "Typo", (hr.Processor,), {"port": hr.Property(int, listen_port=hr.ListenPort("TCP", host="hots"))}
        )


def test_an_empty_parameter_leaves_an_optional_port_unset():
    flow = hr.Flow(parameters={"tcp": "5140", "udp": ""})
    flow.add("syslog", hr.processors.ListenSyslog(tcp_port="#{tcp}", udp_port="#{udp}"))
    with hr.Engine(None, flow) as engine:
        for ports in (flow.listen_ports(), engine.listen_ports()):
            assert [(one.port, one.transport) for one in ports] == [(5140, "TCP")]


def test_an_engine_gives_a_port_as_it_was_declared():
    flow = flow_of({"p": 0, "hidden": hr.Secret("0")}, a=ListenHTTP("#{p}"), b=ListenHTTP("#{hidden}"))
    with hr.Engine(None, flow) as engine:
        assert [one.declared for one in engine.listen_ports()] == ["#{p}", "#{hidden}"]


def test_saving_does_not_choose_between_two_ports(tmp_path):
    with pytest.raises(hr.InvalidFlowError, match="Set only one"):
        flow_of(log=ListenSyslog(udp_port=5514, tcp_port=6514)).save(tmp_path / "flow.json")
