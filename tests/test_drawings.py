import json
import random
import subprocess
import sys
from itertools import combinations, pairwise
from xml.etree import ElementTree

import headrace as hr
import pytest
from harness import wait_until
from headrace.processors import GenerateFlowFile, RouteLines, SplitText, UpdateAttribute

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = '<b x="y">&\x01'


class Picture:
    def __init__(self, thing):
        self.root = ElementTree.fromstring(thing if isinstance(thing, str) else thing.to_svg())
        self.width, self.height = int(self.root.get("width")), int(self.root.get("height"))
        self.text = " ".join(one.text.strip() for one in self.root.iter(f"{SVG}text"))

    def parts(self, *classes):
        return [one for one in self.root.iter(f"{SVG}g") if {*classes} <= {*one.get("class", "").split()}]

    def words(self, *classes):
        return [[line.text for line in one.iter(f"{SVG}text")] for one in self.parts(*classes)]

    def boxes(self):
        for panel in self.root.findall(f"{SVG}g[@transform]"):
            left, top = map(int, panel.get("transform")[10:-1].split())
            for part in panel.findall(f"{SVG}g[@data-id][{SVG}rect]"):
                x, y, width, height = (
                    int(part.find(f"{SVG}rect").get(name)) for name in ("x", "y", "width", "height")
                )
                yield left + x, top + y, left + x + width, top + y + height


def chain(*names, **processors):
    flow = hr.Flow()
    flow.input("A")
    flow.output("D")
    processors |= {name: UpdateAttribute({name: "done"}) for name in names}
    for name, processor in processors.items():
        flow.add(name, processor)
    for source, destination in pairwise(["A", *processors, "D"]):
        flow.connect(source, destination)
    return flow


def tangle(seed, size, depth=2):
    """Groups, cycles, loops and parallel connections, at random."""
    chance, flow, names = random.Random(seed), hr.Flow(), []
    flow.input("in")
    flow.output("out")
    for number in range(size):
        names.append(f"step {number}" + "x" * chance.randrange(9))
        is_group = depth and chance.random() < 0.15
        flow.add(names[-1], tangle(chance.random(), 2, depth - 1) if is_group else UpdateAttribute({}))
    for number in range(size * 3 // 2):
        flow.connect(chance.choice(["in", *names]), chance.choice(["out", *names]), id=str(number))
    return flow


def test_a_flow_shows_its_components_and_relationships():
    flow = chain(route=RouteLines(key="$.type", routes=["red"]))
    flow.connect("route", "route", ["red", "unmatched"])
    flow.connect("route", "typo")
    picture = Picture(flow)
    assert sorted(picture.words("box")) == [["A", "input"], ["D", "output"], ["route", "RouteLines"]]
    assert sorted(picture.words("tag")) == [["red, unmatched"], ["success"]]
    assert 'there is no processor, port or funnel "typo"' in picture.text
    assert Picture(hr.Connector(flow)).text == picture.text
    assert Picture(hr.Flow()).text == "The flow is empty."


@pytest.mark.parametrize("seed", range(40))
def test_whatever_the_flow_all_is_drawn_and_nothing_overlaps(seed):
    flow = tangle(seed, 1 + seed // 2)
    picture = Picture(flow)
    assert {one.get("data-id") for one in picture.parts("processor")} == set(flow.processors)
    assert len(picture.parts("arrow")) == len(flow.connections)
    boxes = list(picture.boxes())
    assert all(min(box) >= 0 and box[2] <= picture.width and box[3] <= picture.height for box in boxes)
    for one, other in combinations(boxes, 2):
        assert one[2] <= other[0] or other[2] <= one[0] or one[3] <= other[1] or other[3] <= one[1]


def test_sixty_processors_still_fit_a_notebook():
    steps = [f"step {number}" for number in range(60)]
    wide, grouped = hr.Flow(), hr.Flow()
    for flow in (wide, grouped):
        flow.add("source", GenerateFlowFile())
    for name in steps:
        wide.add(name, UpdateAttribute({}))
        wide.connect("source", name)
    for name in steps[:10]:
        grouped.add(name, chain(*steps[:6]))
        grouped.connect("source", name)
    assert all(Picture(flow).width <= 1000 for flow in (chain(*steps), wide, grouped))


def test_side_exits_to_a_shared_handler_do_not_cross_a_large_flow():
    flow = chain(**{f"step {number}": hr.Transform(str) for number in range(30)})
    flow.add("log", UpdateAttribute({}))
    for number in range(30):
        flow.connect(f"step {number}", "log", "failure")
    picture = Picture(flow)
    assert (
        picture.words("box", "port").count(["to log"]) == 30
        and picture.words("box").count(["log", "UpdateAttribute"]) == 1
    )


def test_a_flow_too_large_to_draw_says_so():
    assert "Too large to draw" in Picture(chain(*map(str, range(800)))).text


def test_an_engine_adds_depths_held_queues_errors_and_rates():
    flow = chain("tag", divide=hr.Transform(lambda ff: str(1 / int(ff.text()))))
    flow.add("source", GenerateFlowFile())
    flow.terminate("source")
    with hr.Engine(None, flow) as engine:
        engine.send_many("A", ["1", "2", "0"])
        engine.run_until_idle()
        picture = Picture(engine)
        assert picture.words("box", "processor", "bad") == [
            ["divide", "Transform", "3 in · 3 out", "1 error"]
        ]
        assert picture.words("box", "queue", "bad") == [["failure", "1 held · 1 B"]]
        assert picture.words("tag", "active") == [["success", "2 queued"]]
        assert "ZeroDivisionError" in picture.text and "/s" not in picture.text
        engine.start("source")
        wait_until(lambda: "/s" in Picture(engine).text)
    assert engine._repr_svg_() is None


def test_a_plan_shows_where_the_data_goes_and_a_lineage_that_it_went(tmp_path):
    with hr.Engine(tmp_path, chain("B", "C")) as engine:
        engine.send("A", "arrives")
        engine.run_until_idle()
        uuid = engine.send("A", "waits")
        engine.run_until_idle(only="B")
    assert ["B-C", "1 stranded"] in Picture(hr.plan_evolution(tmp_path, chain("X"))).words("tag", "bad")

    def evolve(context):
        context.relocate_flowfiles("B-C", "A-X")
        context.drop_flowfiles("C-D")

    with hr.Engine(tmp_path) as engine:
        plan = Picture(engine.update(hr.Connector(chain("X"), evolve_flow=evolve)))
        lineage = Picture(engine.lineage(uuid))
    assert [words[0] for words in plan.words("box", "bad")] == ["B", "C"]
    assert plan.words("box", "good") == [["X", "UpdateAttribute", "added"]]
    assert plan.words("tag", "moved") == [["1 FlowFile"]] and ["C-D", "1 dropped"] in plan.words("tag")
    assert [words[0] for words in lineage.words("event")] == ["RECEIVE", "ATTRIBUTES_MODIFIED", "RELOCATED"]
    assert [words[2] for words in lineage.words("event", "moved")] == ["B-C → A-X"]


def test_the_plan_of_a_large_flow_shows_what_changes():
    steps = [f"step {number}" for number in range(60)]
    with hr.Engine(None, chain(*steps)) as engine:
        plan = Picture(engine.update(chain(*steps[:30], *steps[31:])))
    assert sorted(words[0] for words in plan.words("box")) == [steps[n] for n in (29, 29, 30, 31, 31)]
    assert "57 unchanged processors" in plan.text


def test_a_lineage_with_thousands_of_children_shows_a_few():
    flow = hr.Flow()
    flow.input("in")
    flow.add("split", SplitText(1))
    flow.add("tag", UpdateAttribute({"seen": "yes"}))
    flow.connect("in", "split")
    flow.connect("split", "tag", "splits")
    with hr.Engine(None, flow) as engine:
        uuid = engine.send("in", "line\n" * 3000)
        engine.run_until_idle()
        lineage = engine.lineage(uuid)
    picture = Picture(lineage)
    assert 4 < len(picture.parts("event")) < 60 and f"of {len(lineage.events):,} events" in picture.text


def test_users_text_stays_text_in_a_drawing():
    picture = Picture(chain(MARKUP))
    assert [MARKUP.replace("\x01", "\ufffd"), "UpdateAttribute"] in picture.words("box")


def test_the_graph_command(tmp_path):
    def graph(*options):
        command = [sys.executable, "-m", "headrace", "graph", "flow.json", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    chain("B").save(tmp_path / "flow.json")
    assert graph("-o", "flow.svg").returncode == 0
    assert (tmp_path / "flow.svg").read_text() == graph().stdout
    assert ["B", "UpdateAttribute"] in Picture(graph().stdout).words("box")
    assert "B (UpdateAttribute)\n  success -> D" in graph("--format", "text").stdout
    assert len(json.loads(graph("--format", "json").stdout)["connections"]) == 2
    assert "does not end in .svg" in graph("-o", "flow.png").stderr
