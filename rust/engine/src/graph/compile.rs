//! Validates a flow and wires its nodes. Every mistake is reported, not only the first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use headrace_model::Name;
use headrace_model::declaration::Input;
use headrace_model::definition::Component;
use headrace_store::{Event, EventKind};
use petgraph::graphmap::DiGraphMap;

use super::flatten::{FlatComponent, FlatConnection};
use super::instance::Builder;
use super::{
    ERROR, Graph, Instance, Link, Node, Outlet, PARKED, REJECTED, Role, Settings, Wiring, flatten, queue_of,
};
use crate::Flow;

pub(crate) fn compile(connector: Name, prefix: &str, flow: &Flow, problems: &mut Vec<String>) -> Graph {
    let flat = flatten(prefix, &flow.group, &flow.parameter_contexts);
    problems.extend(flat.problems);
    let mut builder = Builder {
        prefix,
        catalog: &*flow.catalog,
        declared_services: &flat.services,
        services: BTreeMap::new(),
        problems,
    };
    let services =
        flat.services.iter().filter_map(|service| Some((service.name, builder.service(service)?))).collect();
    let instances: Vec<_> = flat.processors.iter().map(|processor| builder.build(processor, false)).collect();

    let mut nodes = BTreeMap::new();
    for (processor, instance) in flat.processors.iter().zip(instances) {
        nodes.extend(
            instance
                .map(|instance| (processor.name, processor_node(connector, processor, instance, problems))),
        );
    }
    let sources: BTreeSet<Name> = flat.connections.iter().map(|connection| connection.source).collect();
    for &(name, role) in &flat.junctions {
        let mut node = new_node(name, connector, role, Instance::pass_through());
        if role != Role::InputPort && !sources.contains(&name) {
            node.outlets.clear();
        }
        nodes.insert(name, node);
    }

    let mut links = connect(&mut nodes, &flat.connections, problems);
    let definitions: BTreeMap<_, _> =
        flat.processors.iter().map(|processor| (processor.name, processor.definition)).collect();
    for node in nodes.values_mut() {
        let (name, mut own) = (node.name, Vec::new());
        for held in settle_relationships(node, definitions.get(&name).copied(), &mut own) {
            if links.insert(held.id, held.clone()).is_some_and(|other| other.destination.is_some()) {
                own.push(format!("a connection has the id of its held queue {:?}", held.id));
            }
        }
        problems.extend(own.into_iter().map(|problem| format!("{name:?}: {problem}")));
    }
    Graph { nodes: nodes.into_iter().map(|(name, node)| (name, Arc::new(node))).collect(), links, services }
}

fn new_outlet(name: &str) -> Outlet {
    let dropped = Event::new(EventKind::Drop, format!("Auto-Terminated by {name} Relationship"));
    Outlet { name: name.into(), links: Vec::new(), dropped, is_retried: false, is_penalized: false }
}

pub(super) fn new_node(name: Name, connector: Name, role: Role, instance: Arc<Instance>) -> Node {
    let declared = instance.declaration().relationships.iter().map(|relationship| &relationship.name);
    let names: Vec<_> = declared.chain(instance.processor().routes()).collect();
    let set_aside = match role {
        // A route of that name, as log levels give, holds good data and keeps its held queue to itself.
        Role::Processor if names.iter().any(|name| *name == ERROR) => "error.held",
        Role::Processor => ERROR,
        _ => REJECTED,
    };
    Node {
        outlets: names.into_iter().map(|name| new_outlet(name)).collect(),
        settings: Settings { concurrency: 1, blocks_on_error: true, ..Settings::default() },
        wiring: Wiring::default(),
        parked: queue_of(&name, PARKED),
        set_aside: queue_of(&name, set_aside),
        upstream_rank: 0,
        name,
        connector,
        role,
        instance,
    }
}

fn processor_node(
    connector: Name,
    processor: &FlatComponent<'_>,
    instance: Arc<Instance>,
    problems: &mut Vec<String>,
) -> Node {
    let mut node = new_node(processor.name, connector, Role::Processor, instance);
    let mut report = |problem: String| problems.push(format!("{:?}: {problem}", processor.name));
    match Settings::of(processor.definition, node.instance.declaration(), &processor.parameters) {
        Ok(settings) => node.settings = settings,
        Err(problem) => report(problem),
    }
    for name in processor.definition.retired_relationships.iter().flatten() {
        if node.relationship(name).is_err() {
            node.outlets.push(new_outlet(name));
        }
    }
    let mut seen = BTreeSet::from([PARKED]);
    for outlet in node.outlets.iter().filter(|outlet| !seen.insert(&outlet.name)) {
        report(format!("{:?} cannot name a route, because that name is taken", outlet.name));
    }
    for name in node.settings.retry.relationships.clone() {
        match node.relationship(&name) {
            Ok(relationship) => node.outlets[relationship.0].is_retried = true,
            Err(error) => report(format!("retry: {error}")),
        }
    }
    node
}

/// Makes a link of each connection, and hands it to the nodes at its ends and in its cycle.
fn connect(
    nodes: &mut BTreeMap<Name, Node>,
    connections: &[FlatConnection<'_>],
    problems: &mut Vec<String>,
) -> BTreeMap<Name, Arc<Link>> {
    let edges: DiGraphMap<Name, ()> =
        connections.iter().map(|connection| (connection.source, connection.destination)).collect();
    let cycles = petgraph::algo::kosaraju_scc(&edges);
    let ranks: BTreeMap<Name, usize> = cycles
        .iter()
        .enumerate()
        .flat_map(|(rank, names)| names.iter().map(move |name| (*name, rank)))
        .collect();
    nodes.values_mut().for_each(|node| node.upstream_rank = ranks.get(&node.name).copied().unwrap_or(0));

    let mut links = BTreeMap::new();
    // By id, so that the order of declaration changes nothing.
    let mut connections: Vec<_> = connections.iter().collect();
    connections.sort_by_key(|connection| connection.id);
    for &FlatConnection { id, source, destination, definition } in connections {
        let mut report = |problem: String| problems.push(format!("connection {id:?}: {problem}"));
        let Ok(link) = Link::of(id, source, destination, definition).map_err(&mut report) else { continue };
        let is_in_cycle = ranks[&source] == ranks[&destination];
        let is_before_terminal = nodes.get(&destination).is_some_and(Node::is_terminal);
        let link = Arc::new(Link { is_in_cycle, is_before_terminal, ..link });
        if links.insert(id, link.clone()).is_some() {
            report("another connection has the same id".into());
        }
        for name in cycles[ranks[&source]].iter().filter(|_| is_in_cycle) {
            nodes.entry(*name).and_modify(|node| node.wiring.cycle.push(link.clone()));
        }
        nodes.entry(destination).and_modify(|node| node.wiring.inputs.push(link.clone()));
        let Some(node) = nodes.get_mut(&source) else { continue };
        node.wiring.outputs.extend((!is_in_cycle).then(|| link.clone()));
        let selected = match (node.role, &definition.selected_relationships[..]) {
            (Role::Processor, []) => &[String::new()][..],
            (Role::Processor, names) => names,
            (_, [name]) if !name.is_empty() => std::slice::from_ref(name),
            _ => &["success".to_owned()],
        };
        for name in selected {
            match node.relationship(name).map(|relationship| &mut node.outlets[relationship.0]) {
                Ok(outlet) => {
                    outlet.links.extend((!outlet.links.contains(&link)).then(|| link.clone()));
                    outlet.is_penalized |=
                        source == destination && outlet.name.eq_ignore_ascii_case("failure");
                }
                Err(error) => report(format!("{source:?}: {error}")),
            }
        }
    }
    links
}

/// Gives each relationship that is neither connected nor terminated a held queue. Returns the node's held queues.
fn settle_relationships(
    node: &mut Node,
    definition: Option<&Component>,
    problems: &mut Vec<String>,
) -> Vec<Arc<Link>> {
    let instance = node.instance.clone();
    let declaration = instance.declaration();
    match (declaration.input, node.is_source()) {
        (Input::Required, true) => problems.push("it needs an incoming connection".into()),
        (Input::Forbidden, _) if !node.wiring.inputs.is_empty() => {
            problems.push("it takes no incoming connections".into())
        }
        _ => {}
    }
    let terminated = definition
        .and_then(|definition| definition.auto_terminated_relationships.as_deref())
        .unwrap_or_default();
    let find = |name: &String| {
        node.relationship(name).map_err(|error| problems.push(format!("terminate: {error}"))).ok()
    };
    let terminated: Vec<usize> =
        terminated.iter().filter_map(find).map(|relationship| relationship.0).collect();

    let sets_aside = node.role == Role::Processor || node.is_terminal() || node.outlets[0].links.is_empty();
    let mut held = Vec::from_iter(sets_aside.then(|| Arc::new(Link::held(node.set_aside, node.name))));
    for (position, outlet) in node.outlets.iter_mut().enumerate().filter(|pair| pair.1.links.is_empty()) {
        let declared = declaration.relationships.get(position);
        if terminated.contains(&position) || instance.ends_by_default(position) {
            continue;
        }
        if declared.is_some_and(|declared| declared.needs_decision) {
            problems.push(format!("connect or terminate its relationship {:?}", outlet.name));
        }
        outlet.links.push(Arc::new(Link::held(queue_of(&node.name, &outlet.name), node.name)));
        held.extend(outlet.links.clone());
    }
    held
}
