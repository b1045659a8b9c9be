//! Wherever a component's code panics, that is an error of the component, and the engine goes on.

use std::sync::Arc;
use std::time::Duration;

use headrace_engine::model::definition::DEFAULT_CONNECTOR;
use headrace_engine::{
    Connector, Deployment, Engine, Flow, Options, Patience, Processor, Result, Run, Service, Session, Update,
    processor,
};
use serde_json::json;
use trap::Trap;

mod trap {
    headrace_engine::service! {
        /// Panics at one place, and knows that place for the processor.
        #[component("Trap")]
        pub struct Trap {
            /// Where.
            #[property("Place")]
            place: String,
        }
    }

    impl Trap {
        pub fn pass(&self, place: &str) -> headrace_engine::Result<()> {
            assert_ne!(self.place, place);
            Ok(())
        }
    }
}

processor! {
    /// A source of nothing.
    #[component("Source")]
    struct Source {
        /// What makes it panic.
        #[property("Trap")]
        trap: Arc<Trap>,
    }

    relationships {}
}

impl Service for Trap {
    fn on_start(&self) -> Result<()> {
        self.pass("service start")
    }

    fn on_stop(&self) -> Result<()> {
        self.pass("service stop")
    }
}

impl Processor for Source {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        let (committed, durable) = (self.trap.clone(), self.trap.clone());
        session.on_commit(move || drop(committed.pass("commit")));
        session.on_durable(move || durable.pass("durable"));
        Ok(())
    }

    fn on_start(&self) -> Result<()> {
        self.trap.pass("start")
    }

    fn on_stop(&self, _: &mut Session) -> Result<()> {
        self.trap.pass("stop")
    }
}

struct PanickingAt(&'static str);

impl Connector for PanickingAt {
    fn build_flow(&self) -> Result<Flow> {
        let component = |name, properties| json!([{"identifier": name, "name": name, "type": name, "properties": properties}]);
        let group = json!({
            "controllerServices": component("Trap", json!({"Place": self.0})),
            "processors": component("Source", json!({"Trap": "Trap"})),
        });
        let catalog = Arc::new(vec![Arc::new(Trap::native()), Arc::new(Source::native())]);
        Ok(Flow { group: serde_json::from_value(group).unwrap(), parameter_contexts: Vec::new(), catalog })
    }
}

#[test]
fn a_panic_in_a_component_is_reported_and_hangs_nothing() -> Result<()> {
    for place in ["service start", "start", "commit", "durable", "stop", "service stop"] {
        let patience = Patience::at_most(Duration::from_secs(20));
        let engine = Engine::open(Options::default(), &patience)?;
        let deployments =
            Deployment::of([(DEFAULT_CONNECTOR.to_owned(), Arc::new(PanickingAt(place)) as _)])?;
        engine.update(&Update { deployments, ..Update::default() }, &patience)?;
        let outcome = engine.run_until_idle(Run::default(), &patience);
        assert_eq!(outcome.is_err(), place.ends_with("start"), "{place}: {outcome:?}");
        let error = engine.status()?.processors["Source"].last_error.clone();
        // A service that fails to stop is only logged.
        assert_eq!(error.is_some_and(|error| error.message.contains("it panicked")), place != "service stop");
        engine.close(&patience)?;
    }
    Ok(())
}
