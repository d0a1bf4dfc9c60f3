//! Foresees what Helm's rollback does to the TLS of a release, and whether calls would fail.
//!
//! A rollback runs no post-renderer and no install or upgrade hook, so nothing can mend it while it happens.

mod state;

mod harm;

pub use harm::Harm;
pub use state::{Manifests, State};

use jiff::Timestamp;

use crate::finding::Result;

/// Where a release stands: what runs, and the revision that Helm takes for the current one.
pub struct Position<'m> {
    pub running: State,
    pub current: &'m Manifests<'m>,
}

/// What Helm does by itself when an upgrade fails.
pub struct Undo<'m> {
    /// Whether it deletes the objects that the upgrade created.
    pub cleans_up: bool,
    pub rolls_back_to: Option<&'m Manifests<'m>>,
}

impl Position<'_> {
    pub fn harm_of_rollback(&self, target: &Manifests, now: Timestamp) -> Result<Option<Harm>> {
        harm::first(&self.running, None, &self.running.after(self.current, target)?, now)
    }

    /// The same if some pods still hold what the `previous` revision gave them.
    pub fn harm_to_older_pods(&self, previous: &Manifests, target: &Manifests, now: Timestamp) -> Result<Option<Harm>> {
        let (older, end) = (self.running.after(self.current, previous), self.running.after(self.current, target));
        harm::first(&self.running, Some(&older?), &end?, now)
    }

    /// The upgrade may get any part of the way, so pods and bundles may be of either side of it.
    pub fn harm_of_undoing(&self, upgrade: &Manifests, undo: &Undo, now: Timestamp) -> Result<Option<Harm>> {
        let upgraded = self.running.after(self.current, upgrade)?;
        let harm_of = |end: &State| harm::first(&self.running, Some(&upgraded), end, now);
        let left = if undo.cleans_up { upgraded.only_those_in(&self.running)? } else { upgraded.clone() };
        match undo.rolls_back_to {
            Some(target) => harm_of(&left.after(upgrade, target)?),
            // What the upgrade does anyway is not the cleanup's fault.
            None if harm_of(&upgraded)?.is_some() => Ok(None),
            None => harm_of(&left),
        }
    }
}

/// The indexes at which to stop on a safe way from the first of the `revisions`, the current one, to the last.
pub fn way_back<'m>(running: State, revisions: &'m [Manifests<'m>], now: Timestamp) -> Result<Option<Vec<usize>>> {
    let Some(current) = revisions.first() else { return Ok(None) };
    let (mut at, mut stops, mut farthest) = (Position { running, current }, Vec::new(), None::<usize>);
    for (index, revision) in revisions.iter().enumerate().skip(1) {
        let mut is_safe = at.harm_of_rollback(revision, now)?.is_none();
        if let Some(stop) = farthest.filter(|_| !is_safe) {
            at = Position { running: at.running.after(at.current, &revisions[stop])?, current: &revisions[stop] };
            stops.push(stop);
            is_safe = at.harm_of_rollback(revision, now)?.is_none();
        }
        farthest = is_safe.then_some(index);
    }
    Ok(farthest.map(|last| [stops, vec![last]].concat()))
}

#[cfg(test)]
mod tests;
