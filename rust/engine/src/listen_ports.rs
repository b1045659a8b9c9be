//! What a flow listens on, and which of its listeners would take the same port.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use headrace_model::declaration::Transport;
use serde::{Deserialize, Serialize};

use crate::graph::{Graph, Instance};
use crate::{Engine, Result};

const DISABLED: &str = "disabled";

/// One port of one component. A range gives one for each of its ports.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DiscoveredPort {
    /// Only a flow that does not run can leave it open.
    pub port: Option<u16>,
    pub transport: Transport,
    pub application_protocols: Vec<String>,
    /// Without one, it is the engine's listen host, which is not known yet.
    pub host: Option<String>,
    pub component: String,
    /// `Processor` or `ControllerService`.
    pub component_type: String,
    pub component_class: String,
    pub property: String,
    /// The property's value as it is written.
    pub declared: Option<String>,
    pub state: Option<String>,
    pub bound_address: Option<String>,
    /// Which engine it belongs to, where several answer together.
    pub node: Option<String>,
}

fn ports_of<'a>(instance: &'a Instance, state: &'a str) -> impl Iterator<Item = DiscoveredPort> + 'a {
    let declaration = instance.declaration();
    instance.endpoints.iter().flat_map(move |endpoint| {
        let bound = endpoint.bound();
        endpoint.range().map(move |number| {
            let bound = bound.filter(|address| number == 0 || address.port() == number);
            DiscoveredPort {
                port: Some(bound.map_or(number, |address| address.port())),
                transport: endpoint.definition.transport_protocol,
                application_protocols: endpoint.definition.application_protocols.clone(),
                host: endpoint.known_host(),
                component: instance.name.to_string(),
                component_type: if declaration.is_service { "ControllerService" } else { "Processor" }.into(),
                component_class: declaration.type_name.clone(),
                property: endpoint.property.name.clone(),
                declared: None,
                state: Some(state.into()),
                bound_address: bound.map(|address| address.to_string()),
                node: None,
            }
        })
    })
}

/// Whether binding one keeps the other from being bound. Names are compared as text, and never looked up.
fn overlap(first: Option<&str>, second: Option<&str>) -> bool {
    let address = |host: Option<&str>| match host? {
        name if name.eq_ignore_ascii_case("localhost") => Some(IpAddr::V4(Ipv4Addr::LOCALHOST)),
        text => text.trim_matches(['[', ']']).parse::<IpAddr>().ok(),
    };
    let covers = |wide: Option<IpAddr>, other: Option<IpAddr>| {
        wide.is_some_and(|wide| {
            Some(wide) == other
                || (wide.is_unspecified() && (wide.is_ipv6() || other.is_none_or(|other| other.is_ipv4())))
        })
    };
    first == second || covers(address(first), address(second)) || covers(address(second), address(first))
}

/// A problem for each listen port that an earlier one has taken already.
pub fn port_clashes(ports: &[DiscoveredPort]) -> Vec<String> {
    let mut ports: Vec<_> = ports.iter().filter(|one| one.state.as_deref() != Some(DISABLED)).collect();
    ports.sort_by_key(|one| (&one.component, &one.property));
    let (mut taken, mut reported, mut problems) =
        (BTreeMap::<_, Vec<&DiscoveredPort>>::new(), BTreeSet::new(), Vec::new());
    for one in ports {
        let Some(number) = one.port.filter(|number| *number != 0) else { continue };
        let takers = taken.entry((one.transport, number)).or_default();
        match takers.iter().find(|other| overlap(one.host.as_deref(), other.host.as_deref())) {
            Some(other) if reported.insert((&one.component, &one.property)) => problems.push(format!(
                "{:?}: {}: {} port {number} is also the {} of {:?}",
                one.component,
                one.property,
                one.transport.name(),
                other.property,
                other.component
            )),
            Some(_) => {}
            None => takers.push(one),
        }
    }
    problems
}

impl Graph {
    pub(crate) fn port_clashes<'a>(graphs: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let mut ports = Vec::new();
        for graph in graphs {
            let enabled = graph.nodes.values().filter(|node| !node.settings.is_disabled);
            let instances = enabled.map(|node| &node.instance).chain(graph.services.values());
            ports.extend(instances.flat_map(|instance| ports_of(instance, "")));
        }
        port_clashes(&ports)
    }
}

impl Engine {
    /// The listen ports of every component, whether or not it is running.
    pub fn listen_ports(&self) -> Result<Vec<DiscoveredPort>> {
        let graph = self.scheduler.graph()?;
        let mut ports: Vec<_> = self
            .scheduler
            .board()
            .current()
            .flat_map(|(_, task)| ports_of(&task.node.instance, task.state()))
            .collect();
        for service in graph.services.values() {
            ports.extend(ports_of(service, if service.is_in_use() { "running" } else { "stopped" }));
        }
        let canvas = self.canvas()?;
        for port in &mut ports {
            let properties =
                canvas.parts.get(port.component.as_str()).map(|part| &part.definition.properties);
            port.declared = properties.and_then(|properties| properties.get(&port.property)?.clone());
        }
        ports.sort_by(|first, second| first.component.cmp(&second.component));
        Ok(ports)
    }
}
