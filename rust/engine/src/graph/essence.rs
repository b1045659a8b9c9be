//! What a definition comes to, however it is written. A NiFi file spells out defaults and has identifiers of its own.

use headrace_model::declaration::{Kind, short_name};
use headrace_model::definition::{Connection, Properties};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Flat, FlatComponent, Graph};
use crate::canvas::parent_of;

pub(super) const NO_TIME: &str = "0 sec";
pub(super) const PENALTY: &str = "30 sec";
pub(super) const YIELD: &str = "1 sec";
pub(super) const LONGEST_BACKOFF: &str = "10 mins";
pub(super) const RETRIES: u32 = 10;
pub(super) const QUEUE_COUNT: u64 = 10_000;
pub(super) const QUEUE_SIZE: &str = "1 GB";
pub(super) const FIFO: &str = "FirstInFirstOutPrioritizer";

/// The fields that are no settings: they say what it is, or how it is drawn.
const NO_SETTINGS: &[&str] = &[
    "identifier",
    "instanceIdentifier",
    "groupIdentifier",
    "componentType",
    "name",
    "type",
    "properties",
    "propertyDescriptors",
    "source",
    "destination",
    "position",
    "style",
    "bends",
    "labelIndex",
    "zIndex",
    "retiredRelationships",
];

pub(crate) type Fields = Map<String, Value>;

/// Its settings as they are written.
pub(crate) fn fields_of(definition: &impl Serialize) -> Fields {
    let Ok(Value::Object(mut fields)) = serde_json::to_value(definition) else { return Fields::new() };
    fields.retain(|field, _| !NO_SETTINGS.contains(&field.as_str()));
    fields
}

fn is_default(field: &str, value: &Value) -> bool {
    match field {
        "scheduledState" => value == "ENABLED",
        "schedulingStrategy" => value == "TIMER_DRIVEN",
        "schedulingPeriod" | "flowFileExpiration" => value == NO_TIME,
        "concurrentlySchedulableTaskCount" => value == 1,
        "executionNode" => value == "ALL",
        "penaltyDuration" => value == PENALTY,
        "yieldDuration" => value == YIELD,
        "retryCount" => value == RETRIES,
        "backoffMechanism" => value == "PENALIZE_FLOWFILE",
        "maxBackoffPeriod" => value == LONGEST_BACKOFF,
        "backPressureObjectThreshold" => value == QUEUE_COUNT,
        "backPressureDataSizeThreshold" => value == QUEUE_SIZE,
        "loadBalanceStrategy" => value == "DO_NOT_LOAD_BALANCE",
        _ => value.as_array().is_some_and(Vec::is_empty),
    }
}

fn without_defaults(definition: &impl Serialize) -> Fields {
    fields_of(definition).into_iter().filter(|(field, value)| !is_default(field, value)).collect()
}

pub(crate) fn of_connection(connection: &Connection) -> Fields {
    let mut connection = connection.clone();
    connection.prioritizers.iter_mut().for_each(|names| _ = names.pop_if(|last| short_name(last) == FIFO));
    connection.selected_relationships.sort();
    without_defaults(&connection)
}

/// Its settings and its properties. Services go by their paths. `graph` says what the defaults are.
pub(crate) fn of_component(
    FlatComponent { name, definition, .. }: &FlatComponent<'_>,
    flat: &Flat<'_>,
    graph: &Graph,
) -> (Fields, Properties) {
    let instance = graph.instance_of(*name);
    let (relationships, declared) = instance
        .map(|one| (&one.declaration().relationships[..], &one.declaration().properties[..]))
        .unwrap_or_default();
    // The defaults of a user's class may have been others when an earlier flow was stored.
    let is_built_in = !definition.r#type.contains(':');
    let ends_anyway = |name: &String| {
        let position = relationships.iter().position(|one| one.name == *name);
        is_built_in && instance.zip(position).is_some_and(|(one, position)| one.ends_by_default(position))
    };
    let mut component = (*definition).clone();
    if let Some(terminated) = &mut component.auto_terminated_relationships {
        terminated.retain(|name| !ends_anyway(name));
        terminated.sort();
    }
    let is_in_sight = |service: &FlatComponent<'_>| match parent_of(&service.name) {
        "" => true,
        group => name.strip_prefix(group).is_some_and(|rest| rest.starts_with('/')),
    };
    component.properties.retain(|name, value| {
        let property = declared.iter().find(|one| one.name == *name);
        let is_named = |service: &&FlatComponent<'_>| {
            property.is_some_and(|one| one.kind == Kind::Service)
                && [&service.definition.identifier, &service.definition.name]
                    .map(Some)
                    .contains(&value.as_ref())
                && is_in_sight(service)
        };
        if let Some(service) = flat.services.iter().rfind(is_named) {
            *value = Some(service.name.to_string());
        }
        !(is_built_in && property.is_some_and(|one| one.default == *value))
    });
    (without_defaults(&component), component.properties)
}
