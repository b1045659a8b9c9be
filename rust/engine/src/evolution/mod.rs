//! Evolution: bringing stored data and state from one flow to the next.
//!
//! All of it goes into one transaction with the new flow itself, staged if it is large. So after an
//! error or a crash the store is wholly old or wholly new, and no FlowFile is transformed twice.
//! The old flow's code is never needed, only its stored definition.

mod context;
mod difference;
mod identity;
mod moves;
mod plan;
mod state;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use headrace_model::Name;
use headrace_model::definition::{self, DEFAULT_CONNECTOR, VersionedDataflow, prefix_of};
use headrace_store::{Event, EventKind, Store, Transaction};

use self::context::{Action, Rule};
pub use self::context::{EvolutionContext, Filter, Transform};
pub use self::difference::Difference;
use self::moves::{Applied, Source, blamed};
pub use self::plan::{Plan, RulePlan, plan_evolution};
use crate::graph::{Flat, Graph, PARKED, flatten, parse_prioritizers};
use crate::persistence::committed_flow;
use crate::session::TIMERS;
use crate::{Deployment, Error, Patience, Progress, Result, Update};

/// The state whose keys are the queues that are held on purpose. Its values are their Connectors.
pub(crate) static KEPT: LazyLock<Name> = LazyLock::new(|| Name::new(".kept"));

pub(crate) struct Evolution<'a> {
    store: &'a Arc<Store>,
    /// A dry run has none.
    pub transaction: Option<Transaction>,
    wall_ms: u64,
    patience: &'a Patience<'a>,
    progress: Arc<Progress>,
    /// The flow that the stored data belongs to, if there is one.
    pub old: Option<VersionedDataflow>,
    pub new: VersionedDataflow,
    /// The Connectors of both flows whose names have a prefix.
    named: BTreeSet<String>,
    pub plan: Plan,
}

impl<'a> Evolution<'a> {
    pub fn new(
        store: &'a Arc<Store>,
        transaction: Option<Transaction>,
        wall_ms: u64,
        patience: &'a Patience<'a>,
    ) -> Result<Self> {
        let old = committed_flow(store)?;
        let new = old.clone().unwrap_or_else(VersionedDataflow::empty);
        Ok(Self {
            store,
            transaction,
            wall_ms,
            patience,
            progress: Arc::default(),
            old,
            new,
            named: BTreeSet::new(),
            plan: Plan::default(),
        })
    }

    /// `fence` is called for each processor whose state is about to change.
    pub fn evolve(&mut self, update: &Update, fence: &mut dyn FnMut(Name) -> Result<()>) -> Result<()> {
        self.progress = update.progress.clone();
        let old = self.new.clone();
        let stored = old.connectors.iter().map(|connector| connector.name.clone());
        // What lies under the new name of a renamed Connector still belongs to a group of the default flow.
        let deployed = update.deployments.iter().filter(|one| one.connector.previous_name().is_none());
        self.named = stored.chain(deployed.map(|one| one.name.to_string())).collect();
        self.named.remove(DEFAULT_CONNECTOR);

        let mut succeeded = BTreeSet::new();
        for deployment in &update.deployments {
            let is_free = |name: &String| !update.deploys(name);
            let by_previous_name = || old.connector(&deployment.connector.previous_name().filter(is_free)?);
            let previous = old.connector(&deployment.name).or_else(by_previous_name);
            if let Some(previous) = previous {
                if !succeeded.insert(previous.name.clone()) {
                    return Err(Error::evolution(format!(
                        "two Connectors have the previous_name {:?}, and only one can get its data. Nothing was changed",
                        previous.name
                    )));
                }
                self.new.remove_connector(&previous.name);
            }
            self.evolve_connector(deployment, &old, previous, update.allows_downgrade, fence)?;
        }
        for gone in
            old.connectors.iter().filter(|one| !succeeded.contains(&one.name) && update.removes(&one.name))
        {
            self.new.remove_connector(&gone.name);
            self.forget_kept(&gone.name);
            let flat = flatten(&prefix_of(&gone.name), old.group_of(gone), old.contexts_of(gone));
            self.plan.compare(&flat, &Flat::default(), &Graph::default());
            for heir in update.deployments.iter().filter(|one| old.connector(&one.name).is_none()) {
                self.refuse_likely_connector_rename(&gone.name, &flat, heir);
            }
            let advice = format!(
                "It belongs to the Connector {:?}: keep that Connector, or drain or purge it before removing it.",
                gone.name
            );
            for queue in self.owned(&gone.name, self.store.depths().into_keys()).into_values() {
                self.plan.strand(queue, self.store.depth(queue), &advice);
            }
        }
        Ok(())
    }

    fn forget_kept(&mut self, connector: &str) {
        let Some(transaction) = &mut self.transaction else { return };
        for (queue, _) in self.store.state(*KEPT).iter().filter(|pair| pair.1 == connector) {
            transaction.set_state(*KEPT, queue.clone(), None);
        }
    }

    /// Those of the names that belong to a Connector, by their relative names.
    fn owned(&self, connector: &str, names: impl Iterator<Item = Name>) -> BTreeMap<String, Name> {
        let relative =
            |name: Name| match name.as_str().split_once('/').filter(|(first, _)| self.named.contains(*first))
            {
                Some((owner, rest)) => (owner == connector).then(|| (rest.to_owned(), name)),
                None => (connector == DEFAULT_CONNECTOR && !name.starts_with('.'))
                    .then(|| (name.to_string(), name)),
            };
        names.filter_map(relative).collect()
    }

    fn evolve_connector(
        &mut self,
        Deployment { name, connector, flow, secrets, graph }: &Deployment,
        old: &VersionedDataflow,
        previous: Option<&definition::Connector>,
        allows_downgrade: bool,
        fence: &mut dyn FnMut(Name) -> Result<()>,
    ) -> Result<()> {
        let previous_version = previous.map(|previous| previous.version);
        let version = connector.version().or(previous_version).unwrap_or(1);
        if let Some(stored) = previous_version.filter(|stored| version < *stored && !allows_downgrade) {
            return Err(Error::evolution(format!(
                "the Connector {name:?} is stored at version {stored}, and this is version {version}. Nothing was changed. \
                 To go back on purpose, pass allow_downgrade=True"
            )));
        }
        self.plan.versions.insert(*name, (previous_version, version));
        let (r#type, mut properties) = connector.describe();
        let earlier = previous.map(|previous| old.contexts_of(previous)).unwrap_or_default();
        let flow = secrets.seal(flow, earlier, &mut properties, self.store, self.transaction.as_mut());
        let described = definition::Connector {
            name: name.to_string(),
            version,
            r#type,
            properties,
            ..Default::default()
        };
        self.new.put_connector(described, flow.group.clone(), flow.parameter_contexts.clone());

        // Both are flattened under the new prefix, so that a renamed Connector compares by relative names.
        let prefix = prefix_of(name);
        let new_flat = flatten(&prefix, &flow.group, &flow.parameter_contexts);
        let old_flat = previous
            .map(|previous| flatten(&prefix, old.group_of(previous), old.contexts_of(previous)))
            .unwrap_or_default();
        self.plan.compare(&old_flat, &new_flat, graph);

        let old_name = previous.map_or(name.as_str(), |previous| &previous.name);
        let queues = self.owned(old_name, self.store.depths().into_keys());
        let previous_version = previous_version.unwrap_or(version);
        let mut context =
            EvolutionContext { graph: graph.clone(), prefix, previous_version, ..Default::default() };
        if let Some(previous) = previous {
            context.follow(identity::renames(old.group_of(previous), &flow.group));
        }
        let fallbacks = self.survey(&mut context, &queues, &old_flat);
        let is_changed = |previous| {
            self.new.connector(name) != Some(previous)
                || old.group_of(previous) != &flow.group
                || old.contexts_of(previous) != flow.parameter_contexts
        };
        if previous.is_some_and(is_changed) || !context.removed.is_empty() {
            connector.evolve_flow(&mut context).map_err(|error| blamed(error, || "evolve_flow".into()))?;
        }
        context.rules.extend(fallbacks);

        let timed = self.store.state(*TIMERS).keys().map(|name| Name::new(name)).collect::<Vec<_>>();
        let stateful = self.owned(old_name, self.store.stateful().into_iter().chain(timed));
        self.move_state(&context, &prefix_of(old_name), &stateful, fence)?;
        self.refuse_likely_renames(&context, &old_flat, &new_flat, &stateful);
        let story = format!("evolution of {name} from version {previous_version} to {version}");
        self.move_flowfiles(&mut context, *name, old_name, &queues, &story)
    }

    /// Finds the removed queues, and returns the rules that the engine itself has for the others.
    fn survey(
        &self,
        context: &mut EvolutionContext,
        queues: &BTreeMap<String, Name>,
        old: &Flat<'_>,
    ) -> Vec<Rule> {
        let (kept, mut fallbacks) = (self.store.state(*KEPT), Vec::new());
        for (relative, &queue) in queues {
            let (graph, name) = (&context.graph, context.absolute(&context.successor(relative)));
            let old_id = context.absolute(relative);
            let old_connection = old.connections.iter().find(|connection| connection.id == old_id);
            let old_order = old_connection
                .and_then(|old| parse_prioritizers(old.definition.prioritizers.as_deref()?).ok());
            let is_reordered = graph.links.get(&name).is_some_and(|link| {
                link.prioritizers != old_order.unwrap_or_default()
                    || (old_connection.is_none() && link.destination.is_some())
            });
            let outlet =
                name.split_once('.').filter(|_| old_connection.is_none()).and_then(|(node, relationship)| {
                    graph.nodes.get(node)?.outlets.iter().find(|outlet| outlet.name == relationship)
                });
            let action = match outlet {
                _ if is_reordered => Some(Action::Relocate(vec![name])),
                _ if graph.has_queue(name) => (name != queue).then_some(Action::Carry(name)),
                // What was held before its relationship was terminated is not dropped in hindsight.
                Some(outlet) if outlet.links.is_empty() => Some(Action::Hold),
                Some(outlet) => Some(Action::Relocate(outlet.links.iter().map(|link| link.id).collect())),
                None => {
                    context.removed.insert(relative.clone(), self.store.depth(queue).count);
                    kept.contains_key(&*queue).then_some(Action::Hold)
                }
            };
            fallbacks.extend(action.map(|action| Rule {
                source: relative.clone(),
                action,
                filter: None,
                transform: None,
            }));
        }
        fallbacks
    }

    fn move_flowfiles(
        &mut self,
        context: &mut EvolutionContext,
        name: Name,
        old_name: &str,
        queues: &BTreeMap<String, Name>,
        story: &str,
    ) -> Result<()> {
        let (mut rules, first_plan) = (std::mem::take(&mut context.rules), self.plan.rules.len());
        let old_queue = |rule: &Rule| Name::new(&format!("{}{}", prefix_of(old_name), rule.source));
        self.plan.rules.extend(rules.iter().map(|rule| RulePlan::of(rule, old_queue(rule))));
        self.forget_kept(old_name);

        // What a queue already holds stays ahead. The others move in the order in which rules first name them.
        let mut order: Vec<_> = queues
            .iter()
            .filter(|(relative, _)| {
                context.removed.contains_key(*relative) || rules.iter().any(|rule| rule.source == **relative)
            })
            .collect();
        order.sort_by_key(|(relative, _)| {
            let is_gone = !context.graph.has_queue(context.absolute(relative));
            (is_gone, rules.iter().position(|rule| rule.source == **relative))
        });
        self.progress.expect(order.iter().map(|(_, queue)| self.store.depth(**queue).count).sum());
        let relocated = Event::new(EventKind::Relocated, format!("Relocated by the {story}"));
        let dropped = Event::new(EventKind::Drop, format!("Dropped by the {story}"));
        for (relative, &queue) in order {
            let own = rules.iter_mut().enumerate().filter(|pair| pair.1.source == *relative);
            let mut own: Vec<_> =
                own.map(|(number, rule)| Applied::new(rule, first_plan + number, &context.graph)).collect();
            let source = Source {
                queue,
                kept_as: context.absolute(relative),
                relocated: relocated.clone(),
                dropped: dropped.clone(),
            };
            let unclaimed = self.apply_rules(&source, &mut own)?;
            if unclaimed.count > 0 {
                self.plan.strand(queue, unclaimed, &advice_for(relative));
            }
            let is_kept = own
                .iter()
                .any(|one| one.rule.action == Action::Hold && self.plan.rules[one.plan].taken.count > 0);
            if let Some(transaction) = self.transaction.as_mut().filter(|_| is_kept) {
                transaction.set_state(*KEPT, source.kept_as.to_string(), Some(name.to_string()));
            }
        }
        Ok(())
    }
}

fn advice_for(queue: &str) -> String {
    let parker = queue.strip_suffix(PARKED).and_then(|rest| rest.strip_suffix('.'));
    let carry = parker.map(|name| {
        format!("carry them to a renamed processor with context.relocate_state({name:?}, <processor>), ")
    });
    format!(
        "In evolve_flow, {}move them with context.relocate_flowfiles({queue:?}, <connection>), keep them with \
         context.hold_flowfiles({queue:?}), or discard them with context.drop_flowfiles({queue:?}).",
        carry.unwrap_or_default()
    )
}
