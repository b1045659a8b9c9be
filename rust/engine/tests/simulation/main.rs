//! Random flows on a disk that loses power, tears writes, fails syncs and fills up, against a model.
//!
//! A seed fixes the flow, the calls and the faults. The engine's threads are real, so the write that a fault
//! strikes can differ between runs, and a failing seed may have to be repeated.
//!
//! `SOAK_FIRST_SEED` and `SOAK_SEEDS` choose the seeds.

mod flow;
mod model;
mod steps;
mod world;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

const QUICK_SEEDS: u64 = 400;

/// How often each kind of thing has happened.
type Tally = BTreeMap<&'static str, u64>;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

#[test]
fn random_flows_match_the_model_through_faults_evolutions_and_restarts() {
    let (first, count) = (setting("SOAK_FIRST_SEED", 0), setting("SOAK_SEEDS", QUICK_SEEDS));
    let (began, mut tally) = (Instant::now(), Tally::new());
    for (done, seed) in (1..).zip(first..first + count) {
        let outcome = catch_unwind(AssertUnwindSafe(|| world::simulate(seed, &mut tally).unwrap()));
        assert!(outcome.is_ok(), "seed {seed} failed. Repeat it with SOAK_FIRST_SEED={seed} SOAK_SEEDS=1");
        if done % 1000 == 0 || done == count {
            println!("{done} seeds from {first} in {:.0?}: {tally:?}", began.elapsed());
        }
    }
    if count >= QUICK_SEEDS {
        for kind in [
            "power loss",
            "failed sync",
            "full disk",
            "evolution",
            "failed evolution",
            "failed send",
            "back pressure",
        ] {
            assert!(tally.contains_key(kind), "no seed had a {kind}");
        }
    }
}
