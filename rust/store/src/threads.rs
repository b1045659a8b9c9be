//! Sharing a piece of work between two cores.

use std::{panic, thread};

/// Both threads run `work`, which takes its share from something that they have in common.
pub(crate) fn on_two_threads<T: Send>(work: impl Fn() -> T + Sync) -> [T; 2] {
    thread::scope(|scope| {
        let other = thread::Builder::new().spawn_scoped(scope, &work);
        let mine = work();
        [
            mine,
            other.map_or_else(
                |_| work(),
                |other| other.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
            ),
        ]
    })
}
