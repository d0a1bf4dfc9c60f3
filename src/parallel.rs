//! Work on all cores, where there is enough of it to make up for starting threads.

use rayon::prelude::*;

/// One result for each item, in order.
pub fn map<T: Send, U: Send>(
    is_much_work: bool,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Send + Sync,
) -> Vec<U> {
    filter_map(is_much_work, items, |item| Some(work(item)))
}

pub fn filter_map<T: Send, U: Send>(
    is_much_work: bool,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Option<U> + Send + Sync,
) -> Vec<U> {
    let items = Vec::from_iter(items);
    if is_much_work && items.len() > 1 {
        items.into_par_iter().filter_map(work).collect()
    } else {
        items.into_iter().filter_map(work).collect()
    }
}

pub fn join<A: Send, B: Send>(
    is_much_work: bool,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if is_much_work { rayon::join(a, b) } else { (a(), b()) }
}
