"""Whatever stands at any place in a flow file, what comes out is a result or one of headrace's own errors."""

import copy
import gzip
import json
import os
import random
from contextlib import suppress

import headrace as hr
import pytest
from headrace.processors import ConvertRecord, RouteOnAttribute, UpdateAttribute
from headrace.services import CSVReader, JsonRecordSetWriter

ROUNDS = int(os.environ.get("MANGLED_ROUNDS", 1200))
ODD_VALUES = [
    *(None, True, 0, -1, 2**64, 1.5, float("nan")),
    *("", "x", "a/b.c", "\0é", "${", "#{gone}", "enc{00}", "9" * 30 + " days", "CRON_DRIVEN", "DISABLED"),
    *([], [None], [1], [[]], ["x"], [{}], {}, {"x": None}, {"x": 1}, {"x": []}, {"x": {}}),
    json.loads("[" * 200 + "]" * 200),
]
#: NiFi writes these, and a saved flow has no need to.
UNWRITTEN = [
    "variables",
    "parameterProviders",
    "connectors",
    "remoteProcessGroups",
    "annotationData",
    "headrace",
]


def sound_flow():
    inner = hr.Flow()
    inner.input("in")
    inner.add("name", UpdateAttribute({"filename": "#{name}.txt"}))
    inner.connect("in", "name")
    flow = hr.Flow(parameters={"name": "greeting"})
    flow.input("in")
    flow.add("pick", RouteOnAttribute({"near": "${a:isNull()}"}), schedule="1 sec")
    flow.add("reader", CSVReader())
    flow.add("writer", JsonRecordSetWriter())
    flow.add("convert", ConvertRecord("reader", "writer"))
    flow.add("inner", inner)
    flow.connect("in", "pick")
    flow.connect("pick", "convert", "near")
    flow.connect("convert", "inner")
    return flow


def places(value):
    """Each container with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def mangled_versions(path):
    """Rewrites the file in each round, with a few values replaced, moved, added or removed."""
    sound = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    for seed in range(ROUNDS):
        choose, document = random.Random(seed).choice, json.loads(sound)
        for _ in range(choose([1, 2, 4])):
            every = list(places(document))
            (parent, key), (other, other_key) = choose(every), choose(every)
            how = choose(["replace", "replace", "copy", "add", "remove"])
            if how == "remove":
                del parent[key]
            elif how == "copy":
                parent[key] = copy.deepcopy(other[other_key])
            else:
                if how == "add" and isinstance(parent, dict):
                    parent, key = choose([parent, parent, document]), choose([str(other_key), *UNWRITTEN])
                parent[key] = copy.deepcopy(choose(ODD_VALUES))
        path.write_bytes(gzip.compress(json.dumps(document).encode(), 1))
        yield seed


@pytest.mark.parametrize("name", ["flow.json", "flow.json.gz"])
def test_a_mangled_file_is_refused_or_can_be_judged_drawn_and_saved(tmp_path, name):
    sound_flow().save(tmp_path / name)
    loaded = 0
    for seed in mangled_versions(tmp_path / name):
        print("seed", seed)
        try:
            flow = hr.Flow.load(tmp_path / name)
        except hr.InvalidFlowError:
            continue
        loaded += 1
        for use in (flow.report, flow.listen_ports, flow.to_svg):
            with suppress(hr.InvalidFlowError):
                use()
        flow.save(tmp_path / "saved.json")
        flow.save(tmp_path / "saved.json.gz")
    assert 0 < loaded < ROUNDS


def test_a_mangled_stored_flow_is_refused_or_opens(tmp_path):
    properties = {"nifi.flow.configuration.file": tmp_path / "flow.json.gz"}
    hr.Engine(tmp_path / "first", sound_flow(), properties=properties).close()
    opened = 0
    for seed in mangled_versions(tmp_path / "flow.json.gz"):
        print("seed", seed)
        with suppress(hr.HeadraceError), hr.Engine(None, properties=properties) as engine:
            engine.status()
            opened += 1
    assert 0 < opened < ROUNDS
