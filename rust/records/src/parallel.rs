//! Work on every core, with results in order.
//!
//! Only the work leaves the caller's thread, and only if there is more than one job.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};
use std::thread;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use headrace_engine::{Cancellation, Result, without_panic};

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(8));

/// Callers stop at its first error.
pub type Stream<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

type Order<Job, Done> = (Result<Job>, Sender<Result<Done>>);

/// The earliest error is returned.
pub(crate) fn map_in_order<Job: Send, Done: Send>(
    jobs: impl Iterator<Item = Result<Job>>,
    work: impl Fn(Job) -> Result<Done> + Sync,
    mut take: impl FnMut(Done) -> Result<()>,
) -> Result<()> {
    let cancellation = Cancellation::of_this_thread();
    let (is_shared, mut jobs) = worth_sharing(jobs.map(|job| cancellation.check().and(job)).peekable());
    if !is_shared {
        return jobs.try_for_each(|job| take(work(job?)?));
    }
    let (to_workers, orders) = unbounded();
    thread::scope(|scope| {
        let mut results = results(jobs, to_workers);
        for _ in 0..*CORES {
            worker().spawn_scoped(scope, || serve(&orders, &work))?;
        }
        results.try_for_each(|done| take(done?))
    })
}

/// Its threads end once it is dropped.
pub(crate) fn stream_in_order<Job: Send + 'static, Done: Send + 'static>(
    jobs: Stream<Job>,
    work: impl Fn(Job) -> Result<Done> + Send + Sync + 'static,
) -> Result<Stream<Done>> {
    let (is_shared, jobs) = worth_sharing(jobs.peekable());
    if !is_shared {
        return Ok(Box::new(jobs.map(move |job| work(job?))));
    }
    let ((to_workers, orders), work) = (unbounded(), Arc::new(work));
    for _ in 0..*CORES {
        let (orders, work) = (orders.clone(), work.clone());
        worker().spawn(move || serve(&orders, &*work))?;
    }
    Ok(Box::new(results(jobs, to_workers)))
}

/// Gives the jobs back.
fn worth_sharing<Job>(
    mut jobs: Peekable<impl Iterator<Item = Result<Job>>>,
) -> (bool, impl Iterator<Item = Result<Job>>) {
    let first = jobs.next();
    (*CORES > 1 && matches!(first, Some(Ok(_))) && jobs.peek().is_some(), first.into_iter().chain(jobs))
}

fn worker() -> thread::Builder {
    thread::Builder::new().name("headrace-records".into())
}

fn serve<Job, Done>(orders: &Receiver<Order<Job, Done>>, work: &impl Fn(Job) -> Result<Done>) {
    orders.iter().for_each(|(job, reply)| _ = reply.send(without_panic(|| job.and_then(work))));
}

/// Keeps the workers a few jobs ahead of the result that is asked for.
fn results<Job, Done>(
    jobs: impl Iterator<Item = Result<Job>>,
    to_workers: Sender<Order<Job, Done>>,
) -> impl Iterator<Item = Result<Done>> {
    let (mut jobs, mut replies) = (Some(jobs.fuse()), VecDeque::new());
    std::iter::from_fn(move || {
        while replies.len() <= 2 * *CORES
            && let Some(job) = jobs.as_mut().and_then(Iterator::next)
        {
            jobs.take_if(|_| job.is_err());
            let (reply, receiver) = bounded(1);
            _ = to_workers.send((job, reply));
            replies.push_back(receiver);
        }
        Some(replies.pop_front()?.recv().expect("a worker answers every order"))
    })
}
