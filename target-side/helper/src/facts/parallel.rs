//! Spreading many small waits for the disk over a few threads.

use std::sync::Mutex;

use hookgate_protocol::lock;

/// Fewer items are done before a thread would have started.
const FEW: usize = 16;
const MOST_THREADS: usize = 8;

/// The results are in the order of `items`. This thread works too, so all is done even if no other can start.
pub(crate) fn map<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    if items.len() < FEW {
        return items.iter().map(work).collect();
    }
    let (waiting, done) = (Mutex::new(items.iter().enumerate()), Mutex::new(Vec::new()));
    let drain = || {
        for (position, item) in std::iter::from_fn(|| lock(&waiting).next()) {
            let result = work(item);
            lock(&done).push((position, result));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS) {
            let _ = std::thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
    let mut results = std::mem::take(&mut *lock(&done));
    results.sort_unstable_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_keep_the_order_of_their_items() {
        let items: Vec<u32> = (0..1000).collect();
        assert_eq!(super::map(&items, |item| item + 1), Vec::from_iter(1..=1000));
    }
}
