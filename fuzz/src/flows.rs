//! Flow definitions, with the parameters and units in them.

use headrace_model::definition::VersionedDataflow;
use headrace_model::parameters::Parameters;
use headrace_model::units::{parse_duration, parse_size};

/// What was read can be saved and read again, and is then the same.
pub fn definition(input: &[u8]) -> Option<()> {
    let flow: VersionedDataflow = serde_json::from_slice(input).ok()?;
    let saved = serde_json::to_vec(&flow).unwrap();
    assert_eq!(serde_json::from_slice::<VersionedDataflow>(&saved).unwrap(), flow);

    let group = &flow.root_group;
    let context = group.parameter_context_name.as_ref()?;
    let parameters = Parameters::of_context(context, &flow.parameter_contexts).ok()?;
    for text in group.processors.iter().flat_map(|processor| processor.properties.values().flatten()) {
        let _ = (parameters.substitute(text, true), parameters.substitute(text, false));
        let _ = (parse_duration(text), parse_size(text));
    }
    Some(())
}

pub fn seeds() -> Vec<Vec<u8>> {
    crate::seeds([
        r###"{"encodingVersion":{"majorVersion":2},"connectors":[{"name":"c","managedProcessGroup":{}}],
"parameterContexts":[{"name":"a","parameters":[{"name":"x","value":"#{x}"}],"inheritedParameterContexts":["a"]}],
"rootGroup":{"parameterContextName":"a","position":{"x":1.5,"y":-2e3},"processGroups":[{"funnels":null}],
"processors":[{"type":"t","retryCount":3,"properties":{"p":"#{x} ##{x} ${a:b(#{'x'})}","q":"1.5 sec","r":null}}],
"connections":[{"source":{"id":"1"},"selectedRelationships":["s"]}]}}"###,
    ])
}
