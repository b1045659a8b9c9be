import gzip
import json
import os
import random
import subprocess
import sys
import time

import headrace as hr
import pytest
from backends import MemoryAudit, MemoryFlows, stored_flow, tag_of, tagging
from harness import wait_until
from headrace.testing import check_flow_provider

ARCHIVE = "nifi.flow.configuration.archive."


def edit_stored(state, value):
    flow = stored_flow(state)
    flow["rootGroup"]["processors"][0]["properties"]["tag"] = value
    (state / "flow.json.gz").write_bytes(gzip.compress(json.dumps(flow).encode()))


def archived_tags(engine):
    return [tag_of(engine.saved_flow(one)) for one in engine.archives()]


def tag_given_by(engine):
    engine.send("in", b"x")
    engine.run_until_idle()
    return engine.drain("out")[-1].attributes["tag"]


def test_the_default_provider_keeps_the_contract(tmp_path):
    def make():
        provider = hr.FileFlowProvider()
        provider.initialize(hr.ProviderContext(tmp_path))
        return provider

    check_flow_provider(make)


def test_the_contract_catches_a_provider_that_drops_fields():
    class Lossy(MemoryFlows):
        def load_flow(self):
            flow = super().load_flow()
            return flow and {key: value for key, value in flow.items() if key != "unknownField"}

    saves = []
    with pytest.raises(AssertionError, match="exactly what was last saved"):
        check_flow_provider(lambda: Lossy(saves))


def test_a_python_provider_gets_every_change_and_no_file_is_written(state):
    provider = MemoryFlows()
    with hr.Engine(state, tagging("1"), flow_persistence=provider, user="ana") as engine:
        engine.update(tagging("2"))
        engine.update(tagging("2"))
    hr.Engine(state, tagging("2"), flow_persistence=provider).close()

    assert [(tag_of(save.flow), save.description, save.user) for save in provider.saves] == [
        ("1", "Created the flow", "ana"),
        ("2", "Updated the flow: Configure tag", "ana"),
    ]
    assert provider.saves[0].flow.encoding_version == (2, 0)
    assert provider.context.directory == state
    assert not list(state.rglob("*.gz"))


def test_a_new_directory_runs_the_flow_that_the_provider_holds(tmp_path):
    provider = MemoryFlows()
    hr.Engine(tmp_path / "one", tagging("kept"), flow_persistence=provider).close()
    with hr.Engine(tmp_path / "other", flow_persistence=provider) as engine:
        assert tag_given_by(engine) == "kept"
        assert engine.archives() == []
    assert len(provider.saves) == 1


def test_the_root_group_keeps_the_id_that_it_was_first_stored_with(state):
    provider = MemoryFlows()
    hr.Engine(None, tagging(), flow_persistence=provider).close()
    provider.saves[0].flow["rootGroup"]["instanceIdentifier"] = "named-by-policies"
    with hr.Engine(state, tagging("2"), flow_persistence=provider) as engine:
        engine.update(tagging("3", step="other"))
    hr.Engine(state, flow_persistence=provider).close()
    assert [save.flow.root_group_id for save in provider.saves] == ["named-by-policies"] * 3


def times_out():
    raise TimeoutError("too slow")


@pytest.mark.parametrize(
    ("load", "message"),
    [
        (times_out, "Broken.load_flow failed: TimeoutError: too slow"),
        (lambda: '{"rootGroup": {', "not str"),
        (lambda: False, "not bool"),
        (lambda: {}, "no encodingVersion"),
        (lambda: {"encodingVersion": {"majorVersion": 2}}, "no rootGroup"),
        (lambda: {"encodingVersion": {"majorVersion": 99}}, "encoding version 99"),
        (lambda: {"rootGroup": 7}, "cannot be read"),
    ],
)
def test_a_provider_that_fails_or_returns_rubbish_is_an_error_and_is_not_overwritten(state, load, message):
    class Broken(MemoryFlows):
        def load_flow(self):
            return load()

    provider = Broken()
    with pytest.raises(hr.PersistenceError, match=message):
        hr.Engine(state, tagging(), flow_persistence=provider)
    assert provider.saves == []


@pytest.mark.parametrize(
    "damage", [lambda whole: whole[:-20], lambda _: b"", lambda _: gzip.compress(b'{"a":' + b"[" * 100_000)]
)
def test_a_damaged_flow_file_is_named_and_left_alone_and_the_data_is_kept(state, damage):
    with hr.Engine(state, tagging()) as engine:
        engine.send("in", b"queued")
    file = state / "flow.json.gz"
    file.write_bytes(damaged := damage(file.read_bytes()))
    with pytest.raises(hr.PersistenceError, match=r"flow\.json\.gz cannot be read"):
        hr.Engine(state, tagging("2"))
    assert file.read_bytes() == damaged

    file.unlink()
    with hr.Engine(state) as engine:
        assert len(engine.queue("in-tag")) == 1
    assert tag_of(stored_flow(state)) == "1"


def test_a_flow_file_that_is_damaged_while_the_engine_runs_is_not_overwritten(state):
    with hr.Engine(state, tagging()) as engine:
        (state / "flow.json.gz").write_bytes(b"half an edit")
        engine.update(tagging("2"))
        assert "cannot be read" in engine.status().problems[0]
    assert (state / "flow.json.gz").read_bytes() == b"half an edit"


def test_after_a_failed_save_the_change_stands_agrees_with_the_history_and_is_retried(state):
    provider = MemoryFlows()
    with hr.Engine(state, tagging("1"), flow_persistence=provider) as engine:
        provider.is_down = True
        engine.update(tagging("2"))
        [problem] = engine.status().problems
        assert "has not been saved" in problem and "db://ana:********@flows" in problem
        assert tag_given_by(engine) == engine.history()[0].details["value"] == "2"

        provider.is_down = False
        wait_until(lambda: engine.status().healthy)
        assert [tag_of(save.flow) for save in provider.saves] == ["1", "2"]


def test_a_kill_between_the_commit_and_the_providers_loses_nothing(state):
    hr.Engine(state, tagging("1")).close()
    program = """
import os, sys, headrace as hr
from backends import tagging
class Dies(hr.FileFlowProvider):
    def save_flow(self, context): os._exit(9)
hr.Engine(sys.argv[1], tagging("2"), flow_persistence=Dies(), user="ana")
"""
    path = os.pathsep.join([os.path.dirname(__file__), *sys.path])
    assert subprocess.run([sys.executable, "-c", program, state], env={"PYTHONPATH": path}).returncode == 9
    assert tag_of(stored_flow(state)) == "1"

    with hr.Engine(state) as engine:
        assert tag_given_by(engine) == tag_of(stored_flow(state)) == "2"
        assert [action.user for action in engine.history(operation="Configure")] == ["ana"]


def test_an_outside_edit_is_an_evolution_when_no_flow_is_given(state):
    hr.Engine(state, tagging("1")).close()
    edit_stored(state, "edited")
    with hr.Engine(state) as engine:
        assert tag_given_by(engine) == engine.history()[0].details["value"] == "edited"
        assert archived_tags(engine) == ["edited", "1"]


def test_a_flow_passed_in_code_wins_and_the_outside_edit_is_archived(state):
    hr.Engine(state, tagging("1")).close()
    edit_stored(state, "edited")
    with hr.Engine(state, tagging("1")) as engine:
        assert tag_of(stored_flow(state)) == "1"
        edit_stored(state, "edited while running")
        engine.update(tagging("2"))
        assert archived_tags(engine) == ["2", "edited while running", "1", "edited", "1"]


def test_an_outside_edit_is_kept_even_if_the_provider_has_no_archive(state):
    provider = MemoryFlows()
    hr.Engine(state, tagging("1"), flow_persistence=provider).close()
    hr.Engine(None, tagging("edited"), flow_persistence=provider).close()
    with hr.Engine(state, tagging("1"), flow_persistence=provider) as engine:
        assert archived_tags(engine) == ["edited"]
    assert tag_of(provider.load_flow()) == "1"


def test_an_outside_edit_that_would_strand_data_is_refused_and_left_in_place(state):
    provider = MemoryFlows()
    with hr.Engine(state, tagging(), flow_persistence=provider) as engine:
        engine.send("in", b"queued")
    hr.Engine(None, tagging(step="other"), flow_persistence=provider).close()
    with pytest.raises(hr.StrandedFlowFilesError):
        hr.Engine(state, flow_persistence=provider)
    assert len(provider.saves) == 2


def test_archived_versions_can_be_compared_and_gone_back_to(state):
    with hr.Engine(state, tagging("1")) as engine:
        engine.update(tagging("2"))
        engine.update(tagging("3", step="new"))
        _, second, first = engine.archives()
        assert first.time < second.time and second.description == "Updated the flow: Configure tag"
        assert [str(change) for change in engine.compare(first, second)] == ["Configure tag, tag: '1' to '2'"]

        engine.send("in", b"queued")
        with pytest.raises(hr.StrandedFlowFilesError):
            engine.restore(first)
        engine.restore(first, evolve_flow=lambda context: context.relocate_flowfiles("in-new", "in-tag"))
        engine.run_until_idle()
        assert [flowfile.attributes["tag"] for flowfile in engine.drain("out")] == ["1"]
        assert engine.compare(first) == []
        with pytest.raises(hr.NotFoundError, match=first.id):
            engine.restore("../flow.json.gz")


@pytest.mark.parametrize(
    ("limit", "kept"),
    [
        ({"max.count": 2}, ["3", "2"]),
        ({"max.storage": "1 B"}, ["3"]),
        ({"max.time": "1 hour"}, ["3", "2"]),
        ({}, ["3", "2", "1"]),
        ({"enabled": False}, []),
    ],
)
def test_archives_are_kept_by_count_size_and_time(state, limit, kept):
    with hr.Engine(
        state, tagging("1"), properties={ARCHIVE + key: value for key, value in limit.items()}
    ) as engine:
        for file in state.glob("archive/*"):
            os.utime(file, (time.time() - 7200,) * 2)
        engine.update(tagging("2"))
        engine.update(tagging("3"))
        assert archived_tags(engine) == kept


def test_a_nifi_properties_file_says_where_things_are_kept(tmp_path, state, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nifi.properties").write_text("""
# As NiFi ships them.
nifi.flow.persistence.provider.implementation=org.apache.nifi.controller.flow.StandardFlowPersistenceProvider
nifi.audit.service.implementation = org.apache.nifi.admin.service.EntityStoreAuditService
nifi.flow.configuration.file=./conf/\\
    flow.json.gz
nifi.flow.configuration.archive.dir=./ignored/
nifi.flow.persistence.provider.properties.archive.dir: ./caf\\u00e9
nifi.flow.configuration.archive.max.count=
nifi.database.directory=./database_repository
""")
    hr.Engine(state, tagging("kept"), properties="nifi.properties").close()
    assert sorted(os.listdir()) == ["café", "conf", "database_repository", "nifi.properties", "state"]
    with hr.Engine(None, properties="nifi.properties") as engine:
        assert tag_given_by(engine) == "kept"


def test_classes_are_named_in_properties_and_get_their_own(state, monkeypatch):
    contexts = []
    for backend in (MemoryFlows, MemoryAudit):
        monkeypatch.setattr(backend, "initialize", lambda _, context: contexts.append(context))
    properties = {
        "nifi.flow.persistence.provider.implementation": "backends.MemoryFlows",
        "nifi.flow.persistence.provider.properties.bucket": "flows",
        "nifi.audit.service.implementation": "backends:MemoryAudit",
        "nifi.audit.service.properties.table": "actions",
    }
    hr.Engine(state, tagging(), properties=properties).close()
    assert [context.properties for context in contexts] == [{"bucket": "flows"}, {"table": "actions"}]


def test_an_entry_point_names_a_provider_and_an_unknown_name_lists_what_there_is(
    tmp_path, state, monkeypatch
):
    (package := tmp_path / "plugin-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[headrace.flow_persistence]\nmemory = backends:MemoryFlows\n")
    monkeypatch.syspath_prepend(tmp_path)
    key = "nifi.flow.persistence.provider.implementation"
    hr.Engine(state, tagging(), properties={key: "memory"}).close()
    assert not (state / "flow.json.gz").exists()
    for unknown in ("org.example.Missing", "json"):
        with pytest.raises(hr.PersistenceError, match=r"one of: file, org\.apache.*memory, postgres, s3"):
            hr.Engine(state, tagging(), properties={key: unknown})


def test_a_limit_that_cannot_be_read_is_named(state):
    with pytest.raises(hr.PersistenceError, match=r"archive\.max\.time"):
        hr.Engine(state, tagging(), properties={ARCHIVE + "max.time": "soon"})


def test_a_properties_file_may_have_a_mark_and_windows_line_ends_but_must_be_utf_8(tmp_path, state):
    text, file = f"nifi.database.directory={tmp_path}/café \r\n", tmp_path / "nifi.properties"
    file.write_bytes(text.encode("utf-8-sig"))
    hr.Engine(state, tagging(), properties=file).close()
    assert (tmp_path / "café/audit.sqlite").exists()
    file.write_bytes(text.encode("utf-16"))
    with pytest.raises(hr.UsageError, match="byte 0 is not UTF-8"):
        hr.Engine(state, tagging(), properties=file)


def test_a_provider_that_was_left_for_another_does_not_bring_its_flow_back(state):
    hr.Engine(state, tagging("first")).close()
    hr.Engine(state, tagging("second"), flow_persistence=MemoryFlows()).close()
    with hr.Engine(state) as engine:
        assert tag_given_by(engine) == "second"
    assert tag_of(stored_flow(state)) == "second"


def test_an_edit_back_to_an_earlier_flow_counts_after_a_change_of_provider(state):
    hr.Engine(state, tagging("first")).close()
    hr.Engine(state, tagging("second"), flow_persistence=MemoryFlows()).close()
    for tag in ("second", "first"):
        edit_stored(state, tag)
        with hr.Engine(state) as engine:
            assert tag_given_by(engine) == tag


def test_a_number_in_a_stored_flow_keeps_every_digit(state):
    hr.Engine(state, tagging("a")).close()
    flow, draw = stored_flow(state), random.Random(0)
    flow["rootGroup"]["processors"][0]["style"] = numbers = {str(n): draw.random() * 1e30 for n in range(100)}
    (state / "flow.json.gz").write_bytes(gzip.compress(json.dumps(flow).encode()))
    with hr.Engine(state) as engine:
        assert engine.saved_flow()["rootGroup"]["processors"][0]["style"] == numbers
