//! Giving an engine a new flow, at opening or while it runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use headrace_model::Name;
use headrace_model::definition::DEFAULT_CONNECTOR;
use headrace_store::{Depth, State, Transaction};

use crate::evolution::{Evolution, KEPT};
use crate::graph::{Graph, Instance, Node};
use crate::scheduler::Turn;
use crate::session::wake;
use crate::{Deployment, Engine, Error, Patience, Plan, Progress, Result};

#[derive(Clone, Default)]
pub struct Update {
    /// Each is added, or replaces the Connector of its name.
    pub deployments: Vec<Deployment>,
    pub removed: Vec<String>,
    /// Every Connector that is not among the deployments is removed, as at opening.
    pub is_complete: bool,
    pub allows_downgrade: bool,
    /// Counts the FlowFiles that its rules have been applied to.
    pub progress: Arc<Progress>,
}

impl Update {
    pub(crate) fn deploys(&self, name: &str) -> bool {
        self.deployments.iter().any(|deployment| *deployment.name == *name)
    }

    pub(crate) fn removes(&self, name: &str) -> bool {
        !self.deploys(name) && (self.is_complete || self.removed.iter().any(|removed| removed == name))
    }
}

/// Swaps newly built components for the running ones that they equal.
struct Reuse<'a> {
    running: &'a Graph,
    services: BTreeMap<Name, Arc<Instance>>,
}

impl Reuse<'_> {
    fn instance(&mut self, new: &Arc<Instance>, running: Option<&Arc<Instance>>) -> Result<Arc<Instance>> {
        let (mut recipe, mut is_stale) = (new.recipe.clone(), false);
        for (_, service) in &mut recipe.services {
            let chosen = self.service(service)?;
            is_stale |= !Arc::ptr_eq(service, &chosen);
            *service = chosen;
        }
        match running.filter(|running| running.recipe.is_same(&recipe)) {
            Some(running) => Ok(running.clone()),
            None if is_stale => recipe.build(new.name).map_err(Error::InvalidFlow),
            None => Ok(new.clone()),
        }
    }

    fn service(&mut self, new: &Arc<Instance>) -> Result<Arc<Instance>> {
        if !self.services.contains_key(&new.name) {
            let chosen = self.instance(new, self.running.services.get(&new.name))?;
            self.services.insert(new.name, chosen);
        }
        Ok(self.services[&new.name].clone())
    }

    fn graph(running: &Graph, mut graph: Graph) -> Result<Graph> {
        let mut reuse = Reuse { running, services: BTreeMap::new() };
        for service in graph.services.values_mut() {
            *service = reuse.service(service)?;
        }
        for node in graph.nodes.values_mut() {
            let instance =
                reuse.instance(&node.instance, running.nodes.get(&node.name).map(|node| &node.instance))?;
            *node = Arc::new(Node { instance, ..Node::clone(node) });
        }
        Ok(graph)
    }
}

impl Engine {
    /// Changes the flow with data in it. Only what changes is stopped. `patience` limits the waits for open
    /// work, and not the moving of data. After any error, the old flow is running as it was.
    pub fn update(&self, update: &Update, patience: &Patience<'_>) -> Result<Plan> {
        let scheduler = &self.scheduler;
        let _editing = scheduler.take_turn(Turn::Editing, patience)?;
        let deployments = self.deployments_after(update)?;
        let mut graph = Graph::default();
        deployments.values().for_each(|deployment| graph.merge(&deployment.graph));
        for endpoint in graph.instances().flat_map(|instance| &instance.endpoints) {
            endpoint.set_default_host(&self.listen_host);
        }
        // Again, now that the listen host and the Connectors that stay are known.
        let clashes = Graph::port_clashes([&graph]);
        if !clashes.is_empty() {
            return Err(Error::InvalidFlow(clashes));
        }
        let affected = scheduler.board().affected_by(&graph);
        let mut fences = vec![scheduler.fence(affected, patience)?];

        let (began, running) = (Instant::now(), scheduler.graph()?);
        let mut evolve = || {
            let transaction = Transaction::new(self.store.clone(), Name::new("evolution"));
            let mut evolution =
                Evolution::new(&self.store, Some(transaction), scheduler.clock.now().wall_ms, patience)?;
            evolution.evolve(update, &mut |name| {
                scheduler
                    .fence_one(name, &patience.extended_by(began.elapsed()))
                    .map(|fence| fences.push(fence))
            })?;
            evolution.plan.check().map(|()| evolution)
        };
        // Worked out before anything stops, so that a refusal restarts nothing.
        let (at_stake, mut evolution) = (self.at_stake(&running, &graph), evolve()?);

        scheduler.swap(&graph, &patience.extended_by(began.elapsed()), || {
            // As it stopped, a source may have handed over what it had fetched.
            if at_stake != self.at_stake(&running, &graph) {
                evolution.transaction = None;
                evolution = evolve()?;
            }
            if let Some(mut transaction) = evolution.transaction.take() {
                self.record_evolution(&mut transaction, &evolution, &graph)?;
                self.wake_changed(&mut transaction, &evolution.plan, &graph);
                if !transaction.is_empty() {
                    transaction.commit_durably()?;
                }
            }
            self.retry_at_once(&running, &graph);
            let mut graph = graph.clone();
            for (queue, connector) in self.store.state(*KEPT).iter() {
                graph.keep(Name::new(queue), Name::new(connector));
            }
            Ok(graph)
        })?;
        let _dropped_outside_the_lock = std::mem::replace(&mut *self.deployments.lock(), deployments);
        drop(fences);
        self.deliver(patience)?;
        Ok(evolution.plan)
    }

    /// The queues and the state that evolution may move.
    fn at_stake(&self, running: &Graph, new: &Graph) -> (Vec<Depth>, Vec<State>) {
        let gone = || running.nodes.values().filter(|node| !new.nodes.contains_key(&node.name));
        let changed = running.links.values().filter(|link| new.links.get(&link.id) != Some(link));
        let queues = changed.map(|link| link.id).chain(gone().map(|node| node.parked));
        let states = gone().map(|node| self.store.state(node.name));
        (queues.map(|queue| self.store.depth(queue)).collect(), states.collect())
    }

    /// A built-in processor's timer was set by its old timeouts, so it looks at its parked FlowFiles again.
    fn wake_changed(&self, transaction: &mut Transaction, plan: &Plan, new: &Graph) {
        let changed = plan.difference.changed_processors.iter().filter_map(|name| new.nodes.get(name));
        changed
            .filter(|node| self.store.depth(node.parked).count > 0)
            .for_each(|node| wake(transaction, node));
    }

    /// A processor that has been corrected should not sit out the back-off that its mistake earned.
    /// It must not be running yet, or it would take what is behind the FlowFiles that this holds for a moment.
    fn retry_at_once(&self, running: &Graph, new: &Graph) {
        let is_changed = |node: &&Arc<Node>| {
            running.nodes.get(&node.name).is_some_and(|old| {
                !Arc::ptr_eq(&old.instance, &node.instance) || old.settings != node.settings
            })
        };
        for node in new.nodes.values().filter(is_changed) {
            if let Err(error) = self.end_retry_waits(node) {
                log::warn!("{:?} will retry only once its back-off is over: {error}", node.name);
            }
        }
    }

    fn deployments_after(&self, update: &Update) -> Result<BTreeMap<Name, Deployment>> {
        let (running, mut deployments) = (self.scheduler.graph()?, self.deployments.lock().clone());
        if let Some(unknown) = update.removed.iter().find(|name| !deployments.contains_key(name.as_str())) {
            return Err(Error::not_found("Connector", unknown, deployments.keys().map(|name| name.as_str())));
        }
        let arriving =
            update.deployments.iter().filter(|deployment| !deployments.contains_key(&deployment.name));
        let renamed: Vec<_> =
            arriving.filter_map(|deployment| deployment.connector.previous_name()).collect();
        deployments.retain(|name, _| !update.removes(name) && !renamed.iter().any(|old| **old == **name));
        for deployment in &update.deployments {
            let graph = Reuse::graph(&running, deployment.graph.clone())?;
            deployments.insert(deployment.name, Deployment { graph, ..deployment.clone() });
        }
        let unprefixed = deployments
            .get(DEFAULT_CONNECTOR)
            .into_iter()
            .flat_map(|default| default.graph.nodes.keys().chain(default.graph.links.keys()));
        match unprefixed
            .filter_map(|name| name.split('/').next())
            .find(|first| *first != DEFAULT_CONNECTOR && deployments.contains_key(*first))
        {
            Some(name) => Err(Error::InvalidFlow(vec![format!(
                "{name:?} names both a Connector and a part of the default flow"
            )])),
            None => Ok(deployments),
        }
    }
}
