//! How far the input has been read, as a time. Nothing times out beyond it, since what it lacks may be queued.

use headrace_engine::{InputMark, Session};

#[derive(Default)]
pub struct Reading {
    /// All that was queued at this running time has been taken.
    pub until_ms: u64,
    /// A later time, and where the input ended then.
    goal: Option<(u64, InputMark)>,
}

impl Reading {
    /// Call it once a trigger has taken its input, if it could take any.
    pub fn advance(&mut self, has_taken: bool, session: &Session) {
        if !has_taken || !session.has_more_input() {
            (self.until_ms, self.goal) = (session.running_ms(), None);
            return;
        }
        if let Some((reached_ms, _)) = self.goal.take_if(|(_, mark)| session.has_passed(mark)) {
            self.until_ms = reached_ms;
        }
        self.goal.get_or_insert_with(|| (session.running_ms(), session.input_mark()));
    }
}
