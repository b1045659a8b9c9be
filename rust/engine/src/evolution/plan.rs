//! What an evolution does, or would do.

use std::collections::BTreeMap;
use std::sync::Arc;

use headrace_model::units::{format_flowfiles, format_size};
use headrace_model::{FlowFile, Name};
use headrace_store::{Depth, Store};

use super::{Difference, Evolution};
use crate::graph::{Flat, Graph};
use crate::{Error, Outline, Patience, Result, Update};

#[derive(Clone, Debug)]
pub struct RulePlan {
    /// `relocate`, `drop` or `hold`.
    pub action: &'static str,
    pub source: Name,
    pub destination: Option<Name>,
    pub taken: Depth,
    /// The first few that it takes, as they come out.
    pub samples: Vec<FlowFile>,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Each Connector's stored version, if it has one, and its new version.
    pub versions: BTreeMap<Name, (Option<u64>, u64)>,
    pub difference: Difference,
    /// The Connectors that it touches, as they were and as they will be.
    pub before: Outline,
    pub after: Outline,
    pub rules: Vec<RulePlan>,
    /// Each processor whose state moves, with its new name, or with none if the state is dropped.
    pub states: BTreeMap<Name, Option<Name>>,
    /// What no rule claims.
    pub stranded: BTreeMap<Name, Depth>,
    /// Why the evolution is refused, with what would settle it. Empty if it can go ahead.
    pub refusals: Vec<String>,
}

impl Plan {
    pub(super) fn compare<'a>(&mut self, old: &Flat<'a>, new: &Flat<'a>, graph: &Graph) {
        self.difference.add(old, new, graph);
        self.before.add(old);
        self.after.add(new);
    }

    /// `advice` says what would settle it.
    pub(super) fn strand(&mut self, queue: Name, depth: Depth, advice: &str) {
        self.stranded.insert(queue, depth);
        let (count, size) = (format_flowfiles(depth.count), format_size(depth.bytes));
        self.refusals
            .push(format!("the new flow has no {queue:?}, which still holds {count} ({size}). {advice}"));
    }

    pub(crate) fn check(&self) -> Result<()> {
        let message = format!("{}\nNothing was changed.", self.refusals.join("\n"));
        if !self.stranded.is_empty() {
            return Err(Error::Stranded {
                message,
                counts: self.stranded.iter().map(|(queue, depth)| (*queue, depth.count)).collect(),
            });
        }
        if self.refusals.is_empty() { Ok(()) } else { Err(Error::evolution(message)) }
    }
}

/// Works out what opening a store with `update` would do. It writes nothing.
pub fn plan_evolution(store: &Arc<Store>, update: &Update, patience: &Patience<'_>) -> Result<Plan> {
    let mut evolution = Evolution::new(store, None, headrace_model::now_ms(), patience)?;
    evolution.evolve(update, &mut |_| Ok(()))?;
    Ok(evolution.plan)
}
