//! Path validation by the rules of Go's crypto/x509, which kube-apiserver applies.

use jiff::Timestamp;

use super::certificate::Certificate;
use super::profile::Usage;

/// Go's limits on the work for one chain.
const MAX_SIGNATURE_CHECKS: usize = 100;
const MAX_NAME_COMPARISONS: usize = 250_000;

/// The most certificates in a chain that certwire makes or follows, which also ends any loop. It is well below Go's
/// limit on signature checks, because a verifier may have to try several versions of a CA during a rotation.
pub const LONGEST_CHAIN: usize = 64;

/// Why a chain is refused, with the certificate at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Distrust {
    UnknownAuthority,
    Expired(Certificate),
    NotYetValid(Certificate),
    WrongUsage(Certificate),
    /// Its name constraints or path length forbid the chain, or it has a critical extension that Go does not know.
    Constrained(Certificate),
}

/// `chain` is the leaf, then other certificates in any order. The host name is checked apart, by `covers`.
pub fn verify(chain: &[Certificate], anchors: &[Certificate], usage: Usage, now: Timestamp) -> Result<(), Distrust> {
    check_certificate(chain.first().ok_or(Distrust::UnknownAuthority)?, now)?;
    let mut first_fault = None;
    let accept = |path: &[&Certificate]| {
        check_path(path, usage, now).map_err(|fault| _ = first_fault.get_or_insert(fault)).is_ok()
    };
    if any_path(chain, anchors, accept) { Ok(()) } else { Err(first_fault.unwrap_or(Distrust::UnknownAuthority)) }
}

/// Whether some path leads from the chain to an anchor, dates, usages and constraints aside.
pub fn chains_to(chain: &[Certificate], anchors: &[Certificate]) -> bool {
    any_path(chain, anchors, |_| true)
}

fn check_certificate(certificate: &Certificate, now: Timestamp) -> Result<(), Distrust> {
    let fault = if certificate.has_unhandled_critical_extension() {
        Distrust::Constrained
    } else if now < certificate.validity().not_before {
        Distrust::NotYetValid
    } else if now > certificate.validity().not_after {
        Distrust::Expired
    } else {
        return Ok(());
    };
    Err(fault(certificate.clone()))
}

/// Like Go, this checks the dates and constraints of the trust anchor too.
fn check_path(path: &[&Certificate], usage: Usage, now: Timestamp) -> Result<(), Distrust> {
    for (depth, &certificate) in path.iter().enumerate() {
        check_certificate(certificate, now)?;
        if depth > 0 && !constraints_allow(certificate, &path[..depth]) {
            return Err(Distrust::Constrained(certificate.clone()));
        }
        // Go applies a CA's extended key usages to the whole chain, but not its plain key usages.
        if (depth == 0 || usage.is_extended()) && !certificate.allows(usage) {
            return Err(Distrust::WrongUsage(certificate.clone()));
        }
    }
    Ok(())
}

fn constraints_allow(authority: &Certificate, below: &[&Certificate]) -> bool {
    let names = || below.iter().flat_map(|certificate| &certificate.profile().names);
    authority.path_length().is_none_or(|most| below.len() - 1 <= most)
        && authority.profile().constraints.as_ref().is_none_or(|constraints| {
            names().count().saturating_mul(constraints.len()) <= MAX_NAME_COMPARISONS
                && names().all(|name| constraints.permits(name))
        })
}

/// Offers each signed path, leaf first and anchor last, until one is accepted.
fn any_path(chain: &[Certificate], anchors: &[Certificate], mut accept: impl FnMut(&[&Certificate]) -> bool) -> bool {
    match chain.split_first() {
        None => false,
        Some((leaf, _)) if anchors.contains(leaf) => accept(&[leaf]),
        Some((leaf, intermediates)) => {
            PathSearch { anchors, intermediates, accept, checks_left: MAX_SIGNATURE_CHECKS }.extend(&[leaf])
        }
    }
}

struct PathSearch<'a, F> {
    anchors: &'a [Certificate],
    intermediates: &'a [Certificate],
    accept: F,
    checks_left: usize,
}

impl<'a, F: FnMut(&[&Certificate]) -> bool> PathSearch<'a, F> {
    fn extend(&mut self, path: &[&'a Certificate]) -> bool {
        let Some(child) = path.last().filter(|child| !child.has_weak_signature()) else { return false };
        for (pool, is_anchor) in [(self.anchors, true), (self.intermediates, false)] {
            for parent in possible_parents(child, pool).filter(|parent| !path.iter().any(|seen| is_same(seen, parent)))
            {
                if self.checks_left == 0 {
                    return false;
                }
                self.checks_left -= 1;
                if parent.can_sign() && (is_anchor || parent.profile().is_ca) && child.is_signed_by(parent) {
                    let longer = [path, &[parent]].concat();
                    if if is_anchor { (self.accept)(&longer) } else { self.extend(&longer) } {
                        return true;
                    }
                }
            }
        }
        false
    }
}

/// As in Go, parents are matched by name, and key identifiers only decide which is tried first.
fn possible_parents<'a>(child: &Certificate, pool: &'a [Certificate]) -> impl Iterator<Item = &'a Certificate> {
    let mut parents: Vec<_> = pool.iter().filter(|parent| parent.profile().subject == *child.issuer()).collect();
    parents.sort_by_key(|parent| parent.subject_key_id() != child.authority_key_id());
    parents.into_iter()
}

/// Whether a path with both would be a loop, as Go's `alreadyInChain` decides it.
fn is_same(one: &Certificate, other: &Certificate) -> bool {
    one.public_key() == other.public_key()
        && one.profile().subject == other.profile().subject
        && one.profile().names == other.profile().names
}
