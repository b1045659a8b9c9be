//! How far the input has been read, as a time. Nothing times out beyond it, since what it lacks may be queued.

use headrace_engine::Session;

#[derive(Default)]
pub struct Reading {
    /// All that was queued at this running time has been taken.
    pub until_ms: u64,
    /// A later time, and how many FlowFiles must yet be taken to reach it.
    goal: (u64, u64),
}

impl Reading {
    /// Call it once a trigger has taken its input.
    pub fn advance(&mut self, taken: u64, session: &Session) {
        let (now_ms, (goal_ms, left)) = (session.running_ms(), self.goal);
        if taken == 0 || !session.has_more_input() {
            (self.until_ms, self.goal) = (now_ms, (now_ms, 0));
        } else if taken >= left {
            (self.until_ms, self.goal) = (goal_ms, (now_ms, session.input_count().saturating_sub(taken)));
        } else {
            self.goal.1 -= taken;
        }
    }
}
