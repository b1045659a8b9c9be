import gzip
import logging
import traceback

import headrace as hr
import pytest
from backends import stored_flow
from flows import through
from headrace.processors import InvokeHTTP, UpdateAttribute

KEY = {"nifi.sensitive.props.key": "only-for-comparisons"}
FIRST, SECOND, IN_URL = "first-hunter2", "second-hunter2", "url-hunter2"
URL = f"postgres://ana:{IN_URL}@db/orders"
STARTS = []


class Login(hr.Processor):
    """As careless with its secrets as real code is."""

    password = hr.Property(str, sensitive=True)
    url = hr.Property(str, default=None)

    def on_start(self):
        STARTS.append((self.password, self.url))
        if self.password.endswith("refused"):
            raise ConnectionError(f"{self.password} was refused")

    def on_trigger(self, session):
        for ff in session.get(1):
            if ff.size:
                raise ConnectionError(f"{self.url} refused {self.password!r}")
            session.transfer(session.note(ff, "SEND", f"{self.url} as {self.password}"), "success")


def login(password, url=None, **parameters):
    flow = hr.Flow(parameters=parameters)
    flow.input("in")
    flow.add("login", Login(password=password, url=url), retry=0)
    flow.connect("in", "login")
    return flow


def started_with(*arguments, **keywords):
    with hr.Engine(*arguments, start=True, **keywords):
        return STARTS[-1]


def on_disk(folder):
    contents = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return b"".join(gzip.decompress(one) if one[:2] == b"\x1f\x8b" else one for one in contents).decode(
        "latin-1"
    )


@pytest.mark.parametrize("properties", [None, KEY])
def test_a_password_that_is_set_and_changed_appears_nowhere(tmp_path, state, caplog, properties):
    caplog.set_level(logging.DEBUG)
    flows, shown = [login(FIRST, URL), login(SECOND, URL)], []
    with hr.Engine(state, flows[0], properties=properties) as engine:
        engine.start()
        shown.append(hr.plan_evolution(state, flows[1], properties=properties))
        plan = engine.update(flows[1])
        engine.send_many("in", ["", "fails"])
        status = engine.run_until_idle()
        assert STARTS[-2:] == [(FIRST, URL), (SECOND, URL)]
        assert plan.difference.changed_processors == ["login"]
        [failed], error = engine.queue("login.error").peek(), status.processors["login"].last_error
        assert "postgres://ana:********@db/orders refused '********'" in error.message
        events = [(one.details, dict(one.attributes)) for one in engine.provenance()]
        [change] = engine.history(operation="Configure")
        assert change.details == {"name": "password", "previous_value": "********", "value": "********"}
        shown += [
            list(engine.history()),
            engine.compare(engine.archives()[-1]),
            engine.previous_values("login"),
        ]
        shown += [plan, status, error.traceback, dict(failed.attributes), events, flows]
    flows[1].save(tmp_path / "saved.json")
    assert "refused" in caplog.text
    assert "postgres://ana:" in on_disk(state)
    assert "hunter2" not in repr(shown) + caplog.text + on_disk(tmp_path)


def test_a_notebook_shows_no_secret_in_a_drawing_or_a_table(state):
    display = pytest.importorskip("IPython.core.formatters").DisplayFormatter().format
    flow = login(SECOND, URL)
    with hr.Engine(state, login(FIRST, URL)) as engine:
        plan = engine.update(flow)
        sent = engine.send("in", "")
        engine.send("in", "fails")
        status = engine.run_until_idle()
        drawn = [flow, engine, plan, engine.lineage(sent)]
        tables = [status, engine.history(), engine.provenance(), engine.queue("login.error").peek()]
        outputs = [display(one)[0] for one in drawn + tables]
    assert all(output.keys() - {"text/plain"} for output in outputs)
    assert "********" in repr(outputs) and "hunter2" not in repr(outputs)


def test_without_a_key_the_stored_flow_says_what_it_needs_and_is_stable(state):
    hr.Engine(state, login(FIRST, URL)).close()
    assert hr.plan_evolution(state, login(FIRST, URL)).difference.changed_processors == []
    with pytest.raises(hr.InvalidFlowError, match=r'"login": password: its secret was left out') as refusal:
        hr.Engine(state)
    assert len(refusal.value.problems) == 2


@pytest.mark.parametrize("algorithm", ["NIFI_PBKDF2_AES_GCM_256", "NIFI_ARGON2_AES_GCM_256"])
def test_with_a_key_the_stored_flow_runs(state, algorithm):
    properties = KEY | {"nifi.sensitive.props.algorithm": algorithm}
    hr.Engine(state, login(hr.Secret("a#{b}c"), URL), properties=properties).close()
    assert stored_flow(state)["rootGroup"]["processors"][0]["properties"]["password"].startswith("enc{")
    assert started_with(state, properties=properties) == ("a#{b}c", URL)


def test_a_missing_wrong_or_short_key_is_named(state):
    hr.Engine(state, login(FIRST), properties=KEY).close()
    with pytest.raises(hr.InvalidFlowError, match="it is encrypted"):
        hr.Engine(state)
    with pytest.raises(hr.InvalidFlowError, match="do not decrypt it"):
        hr.Engine(state, properties={"nifi.sensitive.props.key": "some other long key"})
    with pytest.raises(hr.UsageError, match="at least 12"):
        hr.Engine(state, properties={"nifi.sensitive.props.key": "short"})


def test_a_secret_from_the_environment_is_stored_and_saved_as_its_name(tmp_path, state, monkeypatch):
    flow = login(hr.Secret(env="LOGIN_PASSWORD"))
    with pytest.raises(hr.InvalidFlowError, match="LOGIN_PASSWORD is not set"):
        hr.Engine(state, flow)
    monkeypatch.setenv("LOGIN_PASSWORD", FIRST)
    with hr.Engine(state, flow, start=True) as engine:
        monkeypatch.setenv("LOGIN_PASSWORD", SECOND)
        engine.update(flow)
        engine.run_until_idle()
        assert STARTS[-2:] == [(FIRST, None), (SECOND, None)]
    flow.save(tmp_path / "saved.json")
    assert started_with(state) == started_with(None, hr.Flow.load(tmp_path / "saved.json")) == (SECOND, None)
    assert "hunter2" not in on_disk(tmp_path)


def test_a_parameter_is_sensitive_if_it_is_a_secret_or_stands_where_one_belongs(tmp_path, state):
    flow = login(
        "#{a}", "postgres://#{user}:#{b}@db/#{c}", a=FIRST, b=IN_URL, c=hr.Secret(SECOND), user="ana"
    )
    assert started_with(state, flow) == (FIRST, f"postgres://ana:{IN_URL}@db/{SECOND}")
    flow.save(tmp_path / "saved.json")
    assert "hunter2" not in on_disk(tmp_path)
    loaded = hr.Flow.load(tmp_path / "saved.json")
    assert loaded.parameters["user"] == "ana"
    assert len(loaded.report()) == 3
    loaded.parameters.update(a="1", b="2", c="3")
    assert started_with(None, loaded) == ("1", "postgres://ana:2@db/3")


def test_a_connectors_secret_is_not_stored(state):
    class Orders(hr.Connector):
        password = hr.Property(str, sensitive=True)

        def build_flow(self):
            flow = login(self.password)
            if isinstance(self.password, str):
                flow.add("ask", InvokeHTTP("http://127.0.0.1/", headers={"X-Login": f"ana {self.password}"}))
                flow.connect("in", "ask")
            return flow

    for given in (FIRST, hr.Secret(FIRST)):
        assert started_with(state, Orders(password=given)) == (FIRST, None)
        assert "hunter2" not in repr(Orders(password=given)) + on_disk(state)


def test_errors_of_validation_and_of_starting_are_masked():
    invalid = login(FIRST)
    invalid.add("tag", UpdateAttribute({"a": hr.Secret("${hunter2")}), schedule=FIRST)
    for flow, expected in [(invalid, hr.InvalidFlowError), (login(f"{FIRST}-refused"), hr.StartError)]:
        with pytest.raises(expected) as raised:
            hr.Engine(None, flow, start=True)
        assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_a_value_that_nifi_encrypted_is_read(tmp_path):
    """NiFi 2.3.0 wrote it, under `KEY`."""
    by_nifi = "enc{4a33deba7727fe6f9e996ab0f0b5e3f386a1133c9b21f1514751124c4cff9dd366028a88aad676}"
    assert started_with(None, login("#{pw}", pw=by_nifi), properties=KEY) == ("hunter2", None)


def test_with_a_key_a_saved_dataflow_keeps_its_secrets(tmp_path):
    flow = login(hr.Secret("a#{b}-hunter2"), URL)
    for name, notes in [("flow.json.gz", 0), ("flow.json", 2)]:
        assert repr(flow.save(tmp_path / name, properties=KEY)).count("its secret") == notes
    assert "hunter2" not in on_disk(tmp_path)
    loaded = hr.Flow.load(tmp_path / "flow.json.gz")
    assert started_with(None, loaded, properties=KEY) == ("a#{b}-hunter2", URL)


def test_saving_says_where_nifi_would_refuse_a_sensitive_parameter(tmp_path):
    flow = hr.Flow(parameters={"token": FIRST})
    flow.add("ask", InvokeHTTP("http://127.0.0.1/", headers={"Authorization": "Bearer #{token}"}))
    [problem] = [one for one in flow.save(tmp_path / "saved.json") if one.blocks]
    assert (
        problem.reason == "Authorization: in NiFi, #{token} must be the whole value of a sensitive property"
    )
    assert "hunter2" not in on_disk(tmp_path)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Authorization", "Bearer hunter2"),
        ("X-Api-Key", "hunter2"),
        ("Ocp-Apim-Subscription-Key", "hunter2"),
        ("X-Any", hr.Secret("hunter2")),
        ("X-Any", "https://host/x?page=1&access_token=hunter2"),
        ("X-Any", "postgres://ana:a/hunter2@db/orders"),
        ("X-Any", "host=db port=5432 password=hunter2 dbname=orders"),
        ("X-Any", "Server=db;User Id=ana;Pwd=hunter2;"),
    ],
)
def test_a_secret_that_nobody_declared_is_neither_stored_nor_shown(tmp_path, state, name, value):
    flow = hr.Flow()
    flow.add("ask", InvokeHTTP("http://127.0.0.1/", headers={name: value}))
    with hr.Engine(state, flow) as engine:
        assert engine.history()[0].details["properties"][name].count("********") == 1
    flow.save(tmp_path / "saved.json")
    assert "hunter2" not in repr(flow) + on_disk(tmp_path)


@pytest.mark.parametrize(
    "value",
    [
        "https://host:8443/users/@me",
        "http://${host:trim()}/a@b",
        "https://ana:${password:trim()}@host/?token=${token:append('x')}",
        "https://host/?token={token}",
        "connect(host=host, password=password)",
        "password=(.*)",
    ],
)
def test_what_only_looks_like_a_secret_is_stored_as_it_is(state, value):
    flow = hr.Flow()
    flow.input("in")
    flow.add("tag", UpdateAttribute({"token": value}))
    flow.connect("in", "tag")
    hr.Engine(state, flow).close()
    assert stored_flow(state)["rootGroup"]["processors"][0]["properties"] == {"token": value}


def test_an_engines_own_properties_may_be_secrets(state, monkeypatch):
    hr.Engine(state, login(FIRST), properties=KEY).close()
    properties = {"nifi.sensitive.props.key": hr.Secret(env="FLOW_KEY")}
    with pytest.raises(hr.UsageError, match="FLOW_KEY is not set"):
        hr.Engine(state, properties=properties)
    monkeypatch.setenv("FLOW_KEY", *KEY.values())
    assert started_with(state, properties=properties) == (FIRST, None)


def test_a_providers_error_does_not_bring_a_password_along_as_its_cause():
    class Down(hr.FlowPersistenceProvider):
        def load_flow(self):
            raise ConnectionError(URL)

    with pytest.raises(hr.PersistenceError, match="postgres://ana:") as raised:
        hr.Engine(None, hr.Flow(), flow_persistence=Down())
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("properties", [None, KEY])
def test_a_parameter_stays_secret_once_nothing_uses_it(state, properties):
    with hr.Engine(state, login("#{word}", word=FIRST), properties=properties) as engine:
        engine.update(login(SECOND, word=FIRST))
    hr.Engine(state, login(SECOND, word=FIRST), properties=properties).close()
    assert FIRST not in on_disk(state)


def test_a_loaded_parameter_is_not_saved_once_it_stands_for_a_secret(tmp_path):
    hr.Flow(parameters={"word": FIRST}).save(tmp_path / "flow.json")
    flow = hr.Flow.load(tmp_path / "flow.json")
    flow.add("ask", InvokeHTTP("http://127.0.0.1/", headers={"Authorization": "#{word}"}))
    flow.save(tmp_path / "flow.json")
    assert FIRST not in on_disk(tmp_path)


def test_saving_says_when_a_loaded_secret_keeps_its_key(tmp_path):
    flow = hr.Flow()
    flow.add("ask", InvokeHTTP("http://127.0.0.1/", headers={"Authorization": FIRST}))
    flow.save(tmp_path / "a.json.gz", properties=KEY)
    loaded, other = (
        hr.Flow.load(tmp_path / "a.json.gz"),
        {"nifi.sensitive.props.key": "another key altogether"},
    )
    assert "stays encrypted" not in str(loaded.save(tmp_path / "b.json.gz", properties=KEY))
    assert "stays encrypted" in str(loaded.save(tmp_path / "b.json.gz", properties=other))
    assert "stays encrypted" in str(loaded.save(tmp_path / "b.json"))


def test_a_loaded_parameter_that_is_replaced_is_not_saved_again(tmp_path):
    flow = hr.Flow(parameters={"word": FIRST})
    flow.add("inner", through(UpdateAttribute({"a": "#{word}"})))
    flow.save(tmp_path / "flow.json")
    flow = hr.Flow.load(tmp_path / "flow.json")
    flow.parameters = {"word": hr.Secret(env="WORD")}
    flow.save(tmp_path / "flow.json")
    assert FIRST not in on_disk(tmp_path)


def test_a_parameter_that_a_secret_one_stands_for_is_not_saved(tmp_path):
    flow = hr.Flow(parameters={"token": FIRST, "auth": "#{token}"})
    flow.add("ask", InvokeHTTP("http://127.0.0.1/", headers={"Authorization": "#{auth}"}))
    flow.save(tmp_path / "flow.json")
    assert FIRST not in on_disk(tmp_path)


def test_an_audit_service_that_cannot_forget_a_secret_is_pointed_out(caplog):
    class Keeping(hr.AuditService):
        def add_actions(self, actions):
            pass

    with hr.Engine(None, through(UpdateAttribute({"a": FIRST})), audit=Keeping()) as engine:
        engine.update(through(UpdateAttribute({"a": hr.Secret(FIRST)})))
    assert "Keeping does not define delete_previous_values" in caplog.text
