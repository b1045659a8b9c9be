//! What a session can tell of its inputs without taking from them.

use headrace_model::Name;

use super::Session;
use crate::graph::PICKS;

/// How many FlowFiles had entered each input at some moment.
pub struct InputMark(Vec<(Name, u64)>);

impl Session {
    /// Whether any connection leads here, other than from the processor itself.
    pub fn has_input(&self) -> bool {
        !self.trigger.node.is_source()
    }

    /// Whether FlowFiles that could be taken now are still queued.
    pub fn has_more_input(&self) -> bool {
        self.trigger.node.wiring.inputs.iter().any(|link| self.has_available(link.id))
    }

    fn has_available(&self, queue: Name) -> bool {
        self.store().available_ms(queue, &*PICKS).is_some_and(|time_ms| time_ms <= self.now.wall_ms)
    }

    pub fn input_mark(&self) -> InputMark {
        let inputs = self.trigger.node.wiring.inputs.iter();
        InputMark(inputs.map(|link| (link.id, self.store().traffic(link.id).0.count)).collect())
    }

    /// Whether as many have left each input by now, or all that can. Only a prioritizer or a penalty makes those others.
    pub fn has_passed(&self, InputMark(counts): &InputMark) -> bool {
        counts
            .iter()
            .all(|&(queue, count)| self.store().traffic(queue).1.count >= count || !self.has_available(queue))
    }
}
