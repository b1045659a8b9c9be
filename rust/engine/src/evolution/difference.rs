//! What sets two flows apart, by name.

use std::collections::BTreeMap;

use headrace_model::Name;
use serde::Serialize;

use crate::graph::{Flat, FlatComponent, FlatConnection, Graph, essence};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Difference {
    pub added_processors: Vec<Name>,
    pub removed_processors: Vec<Name>,
    pub changed_processors: Vec<Name>,
    pub added_connections: Vec<Name>,
    pub removed_connections: Vec<Name>,
    pub changed_connections: Vec<Name>,
}

/// The names that were added, removed and changed.
fn compare<T: PartialEq>(old: &BTreeMap<Name, T>, new: &BTreeMap<Name, T>) -> [Vec<Name>; 3] {
    let only_in = |one: &BTreeMap<Name, T>, other: &BTreeMap<Name, T>| {
        one.keys().copied().filter(|name| !other.contains_key(name)).collect()
    };
    let changed = new.iter().filter(|(name, value)| old.get(*name).is_some_and(|earlier| earlier != *value));
    [only_in(new, old), only_in(old, new), changed.map(|pair| *pair.0).collect()]
}

/// All that matters of a processor. That includes the values of its properties, which a parameter can change too.
fn resolved<'a>(processor: &FlatComponent<'a>, flat: &Flat<'_>, graph: &Graph) -> impl PartialEq + use<'a> {
    let (fields, properties) = essence::of_component(processor, flat, graph);
    let values: Vec<_> =
        properties.values().flatten().map(|text| processor.parameters.substitute(text, false).ok()).collect();
    (&processor.definition.r#type, fields, properties, values)
}

impl Difference {
    /// `graph` has the declarations of the new flow.
    pub(crate) fn add<'a>(&mut self, old: &Flat<'a>, new: &Flat<'a>, graph: &Graph) {
        let [old_processors, new_processors] = [old, new]
            .map(|flat| flat.processors.iter().map(|one| (one.name, resolved(one, flat, graph))).collect());
        let connection = |one: &FlatConnection<'_>| {
            (one.id, (one.source, one.destination, essence::of_connection(one.definition)))
        };
        let [old_connections, new_connections] =
            [old, new].map(|flat| flat.connections.iter().map(connection).collect());
        let lists = [
            &mut self.added_processors,
            &mut self.removed_processors,
            &mut self.changed_processors,
            &mut self.added_connections,
            &mut self.removed_connections,
            &mut self.changed_connections,
        ];
        let found = compare(&old_processors, &new_processors)
            .into_iter()
            .chain(compare(&old_connections, &new_connections));
        lists.into_iter().zip(found).for_each(|(list, names)| list.extend(names));
    }
}
