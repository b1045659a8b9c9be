//! Changing the flow under running tasks: fence what changes, restart what is replaced, then switch.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use headrace_model::Name;

use super::{Board, Scheduler, Task, TaskId};
use crate::graph::{Graph, Node};
use crate::session::stored_timer;
use crate::{Error, Patience, Result};

const RESTART_WAIT: Duration = Duration::from_secs(2);

/// While it stands, no session, send or receive is open at its tasks.
pub(crate) struct Fence<'a>(&'a Arc<Scheduler>, Vec<TaskId>);

impl Drop for Fence<'_> {
    fn drop(&mut self) {
        let mut board = self.0.board();
        let release = |task: &mut Task| {
            (task.is_fenced, task.timer_ms) = (false, stored_timer(&self.0.store, &task.node.name));
        };
        self.1.iter().for_each(|id| board.edit(*id, release));
        self.0.dispatch(&mut board);
    }
}

/// Whether a task can go on as this node without being stopped.
fn continues_as(task: &Task, node: &Node) -> bool {
    Arc::ptr_eq(&task.node.instance, &node.instance)
        && (task.node.role, &task.node.settings) == (node.role, &node.settings)
}

impl Board {
    /// The tasks that would be stopped or wired differently.
    pub fn affected_by(&self, graph: &Graph) -> Vec<TaskId> {
        let is_untouched = |task: &Task| {
            graph
                .nodes
                .get(&task.node.name)
                .is_some_and(|node| continues_as(task, node) && task.node.is_wired_like(node))
        };
        self.current().filter(|pair| !is_untouched(pair.1)).map(|pair| pair.0).collect()
    }

    /// A fenced task for a node. It is to run if the one before it did, or else if its neighbours do.
    /// Those are its own Connector, or else the one that leaves in a rename, or else the whole engine.
    fn successor(&self, node: &Arc<Node>, staying: &BTreeSet<Name>, scheduler: &Scheduler) -> (Task, bool) {
        let tasks = || self.current().map(|pair| pair.1);
        let find = |test: &dyn Fn(Name) -> bool| {
            tasks().filter(|task| test(task.node.connector)).max_by_key(|task| task.is_wanted)
        };
        let predecessor = self.task(node.name).filter(|task| !task.node.settings.is_disabled);
        let model = predecessor
            .or_else(|| find(&|connector| connector == node.connector))
            .or_else(|| find(&|connector| !staying.contains(&connector)))
            .or_else(|| find(&|_| true));
        let mut task = Task::new(node.clone(), &scheduler.store);
        task.is_fenced = true;
        task.loan.is_borrowed = model.is_some_and(|model| model.loan.is_borrowed);
        task.loan.is_awaited = task.loan.is_borrowed && node.is_source();
        (task, model.is_some_and(|model| model.is_wanted))
    }
}

impl Scheduler {
    pub fn fence<'a>(
        self: &'a Arc<Self>,
        mut ids: Vec<TaskId>,
        patience: &Patience<'_>,
    ) -> Result<Fence<'a>> {
        let mut board = self.board();
        self.refuse_self_wait(&board, &ids)?;
        let is_mine = |task: &Task| task.guests.contains(&thread::current().id());
        if !board.all(&ids, |task| !is_mine(task)) {
            let names = board.names(&ids, is_mine);
            return Err(Error::Usage(format!(
                "this call would wait for the send or receive at {names} that it was made from"
            )));
        }
        ids.retain(|id| board.tasks.get(id).is_some_and(|task| !task.is_fenced));
        ids.iter().for_each(|id| board.edit(*id, |task| task.is_fenced = true));
        let is_quiet = |task: &Task| task.active == 0 && task.guests.is_empty();
        let quiet = self.watch(&mut board, patience, |board| Ok(board.all(&ids, is_quiet).then_some(())));
        let busy = board.names(&ids, |task| !is_quiet(task));
        drop(board);
        let fence = Fence(self, ids);
        quiet?.map(|()| fence).ok_or_else(|| {
            Error::Timeout(format!("nothing was changed, because work is still open at {busy}"))
        })
    }

    /// Fences the task of this name, if there is one.
    pub fn fence_one<'a>(self: &'a Arc<Self>, name: Name, patience: &Patience<'_>) -> Result<Fence<'a>> {
        let ids = self.board().ids.get(&name).copied().into_iter().collect();
        self.fence(ids, patience)
    }

    /// Stops the tasks that `graph` replaces, starts their successors, and then runs `commit`, which gives
    /// the final graph. All that changes must be fenced. After any failure the old tasks run again.
    pub fn swap(
        self: &Arc<Self>,
        graph: &Graph,
        patience: &Patience<'_>,
        commit: impl FnOnce() -> Result<Graph>,
    ) -> Result<()> {
        let mut board = self.board();
        board.is_swapping = true;
        let continues =
            |task: &Task| graph.nodes.get(&task.node.name).is_some_and(|node| continues_as(task, node));
        let old: Vec<_> = board
            .current()
            .filter(|pair| !continues(pair.1))
            .map(|(id, task)| (id, task.is_wanted, task.loan))
            .collect();
        let arriving = graph.nodes.values().filter(|node| !board.task(node.name).is_some_and(continues));
        let staying = graph.nodes.values().map(|node| node.connector).collect();
        let arriving: Vec<_> = arriving.map(|node| board.successor(node, &staying, self)).collect();
        let new: Vec<_> =
            arriving.into_iter().map(|(task, is_wanted)| (board.add(task), is_wanted)).collect();
        let (old_ids, new_ids): (Vec<_>, Vec<_>) =
            (old.iter().map(|one| one.0).collect(), new.iter().map(|one| one.0).collect());
        let wanted: Vec<_> = new.iter().filter(|one| one.1).map(|one| one.0).collect();

        let ready = self
            .stop(&mut board, &old_ids, patience)
            .and_then(|()| self.start(&mut board, &wanted, patience));
        let committed = ready.and_then(|()| parking_lot::MutexGuard::unlocked(&mut board, commit));
        let (retired, outcome) = match committed {
            Ok(graph) => {
                self.switch(&mut board, graph, &old_ids, &new_ids);
                (old_ids, Ok(()))
            }
            Err(error) => {
                self.stop_in_haste(&mut board, &new_ids);
                for (id, _, loan) in old.into_iter().filter(|one| one.1) {
                    board.edit(id, |task| task.loan = loan);
                    board.want(id);
                }
                self.dispatch(&mut board);
                // One that is slow to stop restarts later, and a failure to restart shows in the status.
                let is_back = |board: &mut Board| Ok(board.all(&old_ids, Task::is_at_rest).then_some(()));
                let _ = self.watch(&mut board, &Patience::at_most(RESTART_WAIT), is_back);
                (new_ids, Err(error))
            }
        };
        retired.into_iter().for_each(|id| board.edit(id, |task| task.is_retired = true));
        board.is_swapping = false;
        board.nominate_all();
        self.dispatch(&mut board);
        self.alarm_set.notify_one();
        outcome
    }

    fn switch(&self, board: &mut Board, graph: Graph, old: &[TaskId], new: &[TaskId]) {
        if board.is_closed {
            return;
        }
        board.ids.retain(|_, id| !old.contains(id));
        board.ids.extend(new.iter().map(|id| (board.tasks[id].node.name, *id)));
        for node in graph.nodes.values() {
            let id = board
                .ids
                .get(&node.name)
                .copied()
                .unwrap_or_else(|| board.add(Task::new(node.clone(), &self.store)));
            board.ids.insert(node.name, id);
            board.edit(id, |task| {
                (task.node, task.timer_ms) = (node.clone(), stored_timer(&self.store, &node.name));
                task.is_fenced &= !new.contains(&id);
            });
        }
        board.graph = Arc::new(graph);
    }
}
