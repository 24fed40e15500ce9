//! Waiting for several hosts at once.

use hookgate_protocol::work::{STACK_SIZE, guarded};
use hookgate_protocol::{Code, Failure};

const HOSTS_AT_ONCE: usize = 16;

/// The results are in the order of `items`.
pub(super) fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T, Failure> + Sync,
) -> Vec<Result<T, Failure>> {
    items.chunks(HOSTS_AT_ONCE).flat_map(|batch| all_at_once(batch, &work)).collect()
}

fn all_at_once<I: Sync, T: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T, Failure> + Sync,
) -> Vec<Result<T, Failure>> {
    if let [only] = items {
        return vec![work(only)];
    }
    std::thread::scope(|scope| {
        let work = &work;
        let spawn = |item| {
            std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, move || guarded(|| work(item)))
        };
        let threads: Vec<_> = items.iter().map(spawn).collect();
        let no_thread = || Err(Failure::new(Code::Internal, "cannot start a thread"));
        let results = threads.into_iter().map(|thread| thread.ok()?.join().ok());
        results.map(|result| result.unwrap_or_else(no_thread)).collect()
    })
}
