//! What the documents of one stream share while they are parsed.

use std::sync::atomic::{AtomicUsize, Ordering};

/// What the aliases of one stream may expand to, in bytes of nodes and text. Nested aliases grow exponentially.
const ALIAS_BUDGET: usize = 32 << 20;

pub struct ParseContext {
    /// The keys whose values are skipped.
    pub opaque: &'static [&'static str],
    expanded: AtomicUsize,
}

impl ParseContext {
    pub fn new(opaque: &'static [&'static str]) -> Self {
        Self { opaque, expanded: AtomicUsize::new(0) }
    }

    /// Charges an alias's expansion to the stream's budget. False once that is exceeded.
    pub fn charge_alias_bytes(&self, bytes: usize) -> bool {
        self.expanded.fetch_add(bytes, Ordering::Relaxed) + bytes <= ALIAS_BUDGET
    }
}
