//! Which Certificates go together: one that stays with cert-manager keeps others there.

use std::collections::{HashMap, HashSet};

use super::issuers::{self, IssuerSource};
use super::requests::WantedCertificate;
use super::running;
use super::shims::Shim;
use crate::context::Context;
use crate::finding::{Code, Finding, Named, Reason, Severity};
use crate::kube::{Object, Ref};
use crate::pki::LONGEST_CHAIN;
use crate::plan::Plan;
use crate::sight::Presence;
use crate::sources::signers;

/// A Certificate is known by its index in `requests`.
pub struct Chains<'r, 'a> {
    cx: &'r Context<'r, 'a>,
    requests: &'r [WantedCertificate<'a>],
    makers: HashMap<&'r Ref, usize>,
    /// The Certificates that the CA in each Secret is to sign.
    signed: HashMap<&'r Ref, Vec<usize>>,
    /// Those of these Secrets that hold a CA with no Certificate's help, and the length of its chain.
    ready: HashMap<&'r Ref, usize>,
    stays: Vec<Option<Reason>>,
    /// Those that stay, and whose effect on others is still to be followed.
    unfollowed: Vec<usize>,
    warnings: Vec<Finding>,
}

impl<'r, 'a> Chains<'r, 'a> {
    pub fn new(cx: &'r Context<'r, 'a>, plan: &Plan<'a>, requests: &'r [WantedCertificate<'a>]) -> Self {
        let (mut makers, mut signed) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (index, request) in requests.iter().enumerate() {
            if request.terms.is_ok() || !makers.contains_key(&request.secret) {
                makers.insert(&request.secret, index);
            }
            signing_secret(request).into_iter().for_each(|secret| signed.entry(secret).or_default().push(index));
        }
        // A supplied CA that cannot sign counts, so that its fault is reported.
        let ready = signed.keys().filter(|secret| !matches!(signers::in_secret(cx, plan, secret), Ok(None)));
        let length = |secret| {
            plan.stores.pairs_in(secret).into_iter().map(|ca| plan.certificates.lineage(ca).count()).max().unwrap_or(1)
        };
        let ready = ready.map(|&secret| (secret, length(secret))).collect();
        let stays: Vec<_> = requests.iter().map(|request| request.terms.as_ref().err().cloned()).collect();
        let unfollowed = (0..stays.len()).filter(|&index| stays[index].is_some()).collect();
        Self { cx, requests, makers, signed, ready, stays, unfollowed, warnings: Vec::new() }
    }

    /// Notes why each of the others stays, and returns those to fulfil, every CA before what it signs.
    pub fn decide(
        mut self,
        plan: &mut Plan<'a>,
        shims: &[Shim<'a>],
        out_of_reach: &HashMap<Ref, Object<'a>>,
    ) -> Vec<&'r WantedCertificate<'a>> {
        self.leave_unrooted();
        // Without cert-manager an annotation orders nothing, and a Certificate cannot stay.
        let can_stay = self.cx.cert_manager() != Presence::Absent;
        for (index, request) in self.requests.iter().enumerate().filter(|_| can_stay) {
            if let Some(asker) = out_of_reach.get(&request.secret) {
                self.hold(index, Reason::AskerOutOfReach(Named::of(asker)));
            }
        }
        self.follow(if can_stay { shims } else { &[] });

        for (WantedCertificate { object, .. }, stay) in self.requests.iter().zip(&self.stays) {
            if let Some(reason) = stay {
                plan.leave(object.place(), format!("certwire leaves {object} to cert-manager"), reason);
            }
        }
        plan.findings.append(&mut self.warnings);
        let (mut ordered, mut seen) = (Vec::new(), HashSet::new());
        for index in (0..self.requests.len()).filter(|&index| self.stays[index].is_none()) {
            let chain = std::iter::successors(Some(index), |&below| self.parent(below));
            let unseen: Vec<_> = chain.take_while(|&link| seen.insert(link)).collect();
            ordered.extend(unseen.into_iter().rev().map(|link| &self.requests[link]));
        }
        ordered
    }

    /// The Certificate that certwire is to fulfil into this Secret.
    fn maker(&self, secret: &Ref) -> Option<usize> {
        self.makers.get(secret).copied().filter(|&maker| self.stays[maker].is_none())
    }

    fn parent(&self, index: usize) -> Option<usize> {
        self.maker(signing_secret(&self.requests[index])?)
    }

    /// Walks down from the roots. What it does not reach hangs under a loop.
    fn leave_unrooted(&mut self) {
        let requests = self.requests;
        let mut pending = Vec::new();
        for (index, request) in requests.iter().enumerate().filter(|(index, _)| self.parent(*index).is_none()) {
            let above = match &request.terms {
                Ok((_, IssuerSource::Itself)) => Some(0),
                Ok((_, IssuerSource::Mapped { .. })) => Some(1),
                Ok((_, IssuerSource::Secret(secret))) => self.ready.get(secret).copied(),
                Err(_) => continue,
            };
            pending.push((index, above.map(|above| above + 1)));
        }
        let mut reached = HashSet::new();
        while let Some((index, length)) = pending.pop() {
            let WantedCertificate { secret, terms, .. } = &requests[index];
            reached.insert(index);
            let is_ca = terms.as_ref().is_ok_and(|(order, _)| order.profile.is_ca);
            let below = self.signed.get(secret).filter(|_| self.makers.get(secret) == Some(&index));
            let next = length.or(self.ready.get(secret).copied()).filter(|_| is_ca).map(|length| length + 1);
            pending.extend(below.into_iter().flatten().map(|&child| (child, next)));
            match length {
                None => self.leave_without_ca(index),
                Some(length) if length > LONGEST_CHAIN => {
                    self.leave(index, Reason::ChainTooLong { length, limit: LONGEST_CHAIN });
                }
                Some(_) => {}
            }
        }
        for index in (0..requests.len()).filter(|index| !reached.contains(index)) {
            self.leave(index, Reason::IssuerLoop);
        }
    }

    /// Spreads each stay to the Certificates below it, above it, and beside it on an Ingress or Gateway.
    fn follow(&mut self, shims: &[Shim<'a>]) {
        let mut shims_of: HashMap<&Ref, Vec<&Shim>> = HashMap::new();
        let mut active = HashSet::new();
        for shim in shims {
            shim.secrets.iter().for_each(|secret| shims_of.entry(secret).or_default().push(shim));
            if self.cx.skips(&shim.object) || shim.secrets.iter().any(|secret| !self.makers.contains_key(secret)) {
                active.insert(shim.object);
                self.hold_all_of(shim);
            }
        }
        while let Some(index) = self.unfollowed.pop() {
            let request = &self.requests[index];
            self.hold_running_ca_of(request);
            if self.makers.get(&request.secret) != Some(&index) {
                continue;
            }
            if !self.ready.contains_key(&request.secret) {
                let below = self.signed.remove(&request.secret).unwrap_or_default();
                below.into_iter().for_each(|child| self.leave_without_ca(child));
            }
            for shim in shims_of.get(&request.secret).into_iter().flatten().filter(|shim| active.insert(shim.object)) {
                self.hold_all_of(shim);
            }
        }
    }

    /// Its annotation has to stay, and would make each Certificate again.
    fn hold_all_of(&mut self, shim: &Shim) {
        for secret in &shim.secrets {
            self.maker(secret)
                .into_iter()
                .for_each(|index| self.hold(index, Reason::OrderedAgain(Named::of(shim.object))));
        }
    }

    /// cert-manager does not reissue a certificate when its CA changes, so its peers would stop trusting it.
    fn hold_running_ca_of(&mut self, request: &WantedCertificate) {
        let secret = request.issuer.and_then(|issuer| issuers::own_ca_secret(self.cx, issuer));
        let Some(index) = secret.and_then(|secret| self.maker(&secret)) else { return };
        let WantedCertificate { secret, is_adopted, .. } = &self.requests[index];
        if !is_adopted && running::foreign_key(self.cx, secret).is_some() && !running::is_taken_over(self.cx, secret) {
            self.leave(index, Reason::RunningCa(Named::of(request.object)));
        }
    }

    /// Leaves a Certificate, unless that would let go of a Secret that certwire has made.
    fn hold(&mut self, index: usize, reason: Reason) {
        let WantedCertificate { object, secret, .. } = &self.requests[index];
        if !running::is_taken_over(self.cx, secret) {
            self.leave(index, reason);
        } else if self.stays[index].is_none() {
            let outcome =
                format!("certwire issued the running Secret of {object}, and goes on doing so despite this risk");
            self.warnings
                .push(Code::LeftAlone.because(outcome, &reason).severity(Severity::Warning).at(object.place()));
        }
    }

    fn leave_without_ca(&mut self, index: usize) {
        let request = &self.requests[index];
        if let Some((issuer, secret)) = issuers::reference(request.object, "name").zip(signing_secret(request)) {
            self.leave(index, Reason::IssuerCaAbsent { issuer: Named::of(issuer), secret: Named::of(secret) });
        }
    }

    /// The first reason counts.
    fn leave(&mut self, index: usize, reason: Reason) {
        if self.stays[index].is_none() {
            self.stays[index] = Some(reason);
            self.unfollowed.push(index);
        }
    }
}

fn signing_secret<'r>(request: &'r WantedCertificate) -> Option<&'r Ref> {
    if let Ok((_, IssuerSource::Secret(secret))) = &request.terms { Some(secret) } else { None }
}
