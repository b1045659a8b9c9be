import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import headrace as hr
import pytest
from backends import tag_of, tagging
from harness import wait_until
from headrace.postgres import PostgresAuditService, PostgresFlowProvider
from headrace.s3 import S3FlowProvider
from headrace.testing import check_audit_service, check_flow_provider
from servers import running_minio, running_postgres


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as settings:
        yield settings


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture(params=["postgres", "minio"])
def make_provider(request, name):
    server = request.getfixturevalue(request.param)
    if request.param == "postgres":
        return partial(PostgresFlowProvider, server.url, name=name)
    return partial(S3FlowProvider, f"s3://flows/{name}", **server)


def in_postgres(server, name):
    return {
        f"nifi.{kind}.{key}": value
        for kind in ("flow.persistence.provider", "audit.service")
        for key, value in {
            "implementation": "postgres",
            "properties.url": server.url,
            "properties.name": name,
        }.items()
    }


def test_engines_that_write_to_postgres_at_once_lose_no_action_and_no_version(postgres, name):
    def work(user):
        with hr.Engine(
            None, tagging(f"{user} 0"), user=user, properties=in_postgres(postgres, name)
        ) as engine:
            for number in (1, 2):
                wait_until(lambda: engine.status().healthy)
                engine.update(tagging(f"{user} {number}"))
            wait_until(lambda: engine.status().healthy)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
    provider = PostgresFlowProvider(postgres.url, name=name)
    saved = sorted(tag_of(provider.load_archive(one.id)) for one in provider.list_archives())
    assert saved == [f"{user} {number}" for user in "abcd" for number in range(3)]
    assert PostgresAuditService(postgres.url, name=name).get_actions(hr.HistoryQuery()).total == 4 * 7


def test_each_flow_provider_keeps_the_contract(make_provider):
    check_flow_provider(make_provider)


def test_the_postgres_audit_service_keeps_the_contract(postgres, name):
    check_audit_service(partial(PostgresAuditService, postgres.url, name=name))


def test_a_writer_cannot_replace_a_flow_that_it_has_not_seen(make_provider):
    late = make_provider()
    for value in "12":
        late.load_flow()
        with hr.Engine(None, tagging(value), flow_persistence=make_provider()) as engine:
            stale = hr.SaveContext(hr.VersionedDataflow(engine.saved_flow(), stale=True))
        with pytest.raises(hr.PersistenceError, match="another writer"):
            late.save_flow(stale)
        assert "stale" not in make_provider().load_flow()


def test_another_machine_runs_the_flow_and_goes_back_to_an_earlier_one(make_provider, state):
    with hr.Engine(None, tagging("1"), flow_persistence=make_provider()) as engine:
        engine.update(tagging("2"))
    with hr.Engine(state, flow_persistence=make_provider()) as engine:
        assert tag_of(engine.saved_flow()) == "2"
        engine.restore(engine.archives()[-1])
        assert [tag_of(engine.saved_flow(one)) for one in engine.archives()] == ["1", "2", "1"]


def test_a_postgres_outage_is_reported_and_made_up_for(postgres, name, state):
    properties = in_postgres(postgres, name)
    with hr.Engine(state, tagging("1"), properties=properties) as engine:
        postgres.stop()
        try:
            engine.update(tagging("2"))
            assert len(engine.status().problems) == 2
            with pytest.raises(hr.PersistenceError, match="PostgreSQL"):
                hr.Engine(None, tagging("3"), properties=properties)
        finally:
            postgres.start()
        wait_until(lambda: engine.status().healthy)
        assert [one.value for one in engine.previous_values("tag")["tag"]] == ["2", "1"]
    assert tag_of(PostgresFlowProvider(postgres.url, name=name).load_flow()) == "2"


def test_a_missing_bucket_is_an_error_and_not_an_empty_store(minio):
    prefix = "nifi.flow.persistence.provider."
    properties = {
        f"{prefix}properties.{key}": value for key, value in {"url": "s3://missing/x", **minio}.items()
    }
    with pytest.raises(hr.PersistenceError, match="NoSuchBucket"):
        hr.Engine(None, tagging(), properties={f"{prefix}implementation": "s3", **properties})


def test_a_url_that_cannot_be_read_is_not_quoted():
    with pytest.raises(hr.PersistenceError, match="not valid") as caught:
        hr.Engine(None, tagging(), audit=PostgresAuditService("hunter2"))
    assert "hunter2" not in str(caught.value)
