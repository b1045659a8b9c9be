"""Providers that live in memory and can be made to fail, and a flow to keep in them."""

import gzip
import json

import headrace as hr
from headrace.processors import UpdateAttribute


def tagging(value="1", step="tag", **options):
    flow = hr.Flow(**options)
    flow.input("in")
    flow.add(step, UpdateAttribute({"tag": value}))
    flow.output("out")
    flow.connect("in", step)
    flow.connect(step, "out")
    return flow


def stored_flow(state):
    return json.loads(gzip.decompress((state / "flow.json.gz").read_bytes()))


def tag_of(dataflow):
    return dataflow["rootGroup"]["processors"][0]["properties"]["tag"]


class MemoryFlows(hr.FlowPersistenceProvider):
    def __init__(self, saves=None):
        self.saves, self.is_down = [] if saves is None else saves, False

    def initialize(self, context):
        self.context = context

    def load_flow(self):
        return json.loads(json.dumps(self.saves[-1].flow)) if self.saves else None

    def save_flow(self, context):
        if self.is_down:
            raise ConnectionError("no route to db://ana:hunter2@flows")
        self.saves.append(context)


class MemoryAudit(hr.AuditService):
    """It does not ignore ids that it holds, so that a repeat shows."""

    def __init__(self):
        self.actions, self.is_down = [], False

    def initialize(self, context):
        self.context = context

    def add_actions(self, actions):
        if self.is_down:
            raise ConnectionError("the history is down")
        self.actions += actions

    def get_actions(self, query):
        return query.apply(self.actions)
