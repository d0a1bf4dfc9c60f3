//! How far the running install has come with one planned CA, and so which step is safe next.

use super::distinct;
use super::holders::Holder;
use super::running::Running;
use super::trees::{OldPair, TrustTree};
use crate::pki::{self, Certificate};
use crate::plan::{MoveStep, Plan};

pub struct Progress<'s> {
    pub step: MoveStep,
    pub acceptance: Acceptance,
    /// For each holder that trusts the planned CA, the running CAs that it keeps beside it.
    pub old_cas: Vec<Vec<&'s Certificate>>,
}

/// Whether the install would accept the new certificates now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Acceptance {
    /// Everything that verifies has the new CA, in the cluster and in its running pods.
    Everywhere,
    /// A bundle lacks the new CA, or a pod may have started before it was there.
    Pending,
}

impl<'s> Progress<'s> {
    pub fn of<'a>(
        running: &Running<'_, 's, 'a>,
        plan: &Plan<'a>,
        tree: &TrustTree<'s, 'a>,
        holders: &[&Holder<'s, 'a>],
    ) -> Self {
        let mut trust = RunningTrust { running, plan, tree, in_use: Vec::new() };
        trust.in_use = distinct(holders.iter().flat_map(|holder| holder.anchors()));
        trust.in_use = trust.in_use.iter().copied().filter(|ca| trust.verifies_a_pod(ca)).collect();

        let is_pending = holders.iter().any(|holder| trust.would_refuse_new_certificates(holder));
        let acceptance = if is_pending { Acceptance::Pending } else { Acceptance::Everywhere };
        // A certificate that does not work anyway is not worth a deploy.
        let keeps_old_pairs = is_pending && tree.old_pairs.iter().any(OldPair::can_stay);
        let old_cas: Vec<_> = holders.iter().map(|holder| trust.to_keep_in(holder, keeps_old_pairs)).collect();
        let step = if keeps_old_pairs {
            MoveStep::Trust
        } else if old_cas.iter().any(|cas| !cas.is_empty()) {
            MoveStep::Switch
        } else {
            MoveStep::Finish
        };
        Self { step, acceptance, old_cas }
    }
}

/// The running CAs that stand where one planned CA is to go.
struct RunningTrust<'r, 's, 'a> {
    running: &'r Running<'r, 's, 'a>,
    plan: &'r Plan<'a>,
    tree: &'r TrustTree<'s, 'a>,
    /// Those that verify what some pod serves, or may serve.
    in_use: Vec<&'s Certificate>,
}

impl<'s> RunningTrust<'_, 's, '_> {
    fn signs_an_old_pair(&self, ca: &Certificate) -> bool {
        self.tree.old_pairs.iter().any(|old| pki::chains_to(old.pair.chain(), std::slice::from_ref(ca)))
    }

    /// The dump shows what pods load when they start. During a rollout, older pods hold what the last deploy replaced.
    fn verifies_a_pod(&self, ca: &Certificate) -> bool {
        let running = self.running;
        // A CA may take its identity from the name of a Secret.
        let is_unplanned = || ca.mark().is_some_and(|mark| self.plan.certificates.get(mark.identity).is_none());
        let was_renamed = running.users.predecessors.has_renamed_stores() && running.cx.is_own(ca) && is_unplanned();
        let was_replaced = was_renamed
            || running.is_retiring(ca)
            || running.is_version_of(ca, &self.tree.anchor)
            || self.is_rotated_out(ca);
        // Any CA that is trusted now may have signed a certificate that is lost.
        !self.tree.lost.is_empty() || running.has_old_pods() && was_replaced || self.signs_an_old_pair(ca)
    }

    /// Whether it is another seed's or generation's version of the CA that signs what is running.
    fn is_rotated_out(&self, ca: &Certificate) -> bool {
        let Some(mark) = ca.mark().filter(|_| self.running.cx.is_own(ca)) else { return false };
        let is_version = |other: &&Certificate| other.mark().is_some_and(|other| other.identity == mark.identity);
        self.in_use.iter().copied().filter(is_version).any(|version| self.signs_an_old_pair(version))
    }

    fn in_use_by(&self, holder: &Holder<'s, '_>) -> Vec<&'s Certificate> {
        // With no Secret to go by, whatever an endpoint trusts may be in use.
        let is_blind = !self.tree.is_in_the_dump && holder.is_bundle();
        holder.running.iter().filter(|ca| is_blind || self.in_use.contains(ca)).collect()
    }

    fn would_refuse_new_certificates(&self, holder: &Holder<'s, '_>) -> bool {
        let has_new_ca = holder.running.iter().any(|ca| self.running.is_signer(self.plan, ca, &self.tree.anchor));
        (!has_new_ca || self.running.has_old_pods()) && !self.in_use_by(holder).is_empty()
    }

    /// The running CAs that a holder needs, and that the plan does not give it anyway.
    fn to_keep_in(&self, holder: &Holder<'s, '_>, keeps_old_pairs: bool) -> Vec<&'s Certificate> {
        let mut cas = self.in_use_by(holder);
        // What starts to verify in this deploy has to trust what is running too.
        if cas.is_empty() && (holder.running.is_empty() || holder.is_bundle()) {
            cas.clone_from(&self.in_use);
        }
        cas.retain(|ca| {
            // While it still signs, a CA has to come first, even if the plan has it further back.
            let has_to_lead = keeps_old_pairs && self.signs_an_old_pair(ca);
            let is_planned_version = self.running.is_trusted(self.plan, ca, &self.tree.anchor);
            let is_in_the_manifests = holder.holds(ca) && !self.running.is_retiring(ca);
            (has_to_lead || !is_planned_version) && !is_in_the_manifests
        });
        cas
    }
}
