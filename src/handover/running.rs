//! The running install, and how its certificates relate to the planned ones.

use std::collections::{BTreeSet, HashMap, HashSet};

use sha2::{Digest, Sha256};

use super::pods::Users;
use crate::context::Context;
use crate::kube::{Kind, Object, Ref, Store};
use crate::pki::{Certificate, Identity, Name};
use crate::plan::{Block, Issuer, Plan};
use crate::survey::Survey;

/// On a Secret during a move: the CAs that bundles keep only for its sake. A chart that uses `lookup` copies them
/// into the next render, where nothing else tells them from CAs that a person added.
const RETIRING: &str = "certwire.dev/retiring";

pub struct Running<'p, 's, 'a> {
    pub cx: &'p Context<'s, 'a>,
    pub live: &'s Survey<'a>,
    pub users: Users<'s, 'a>,
    retiring: HashSet<&'a str>,
    /// By subject and key identifier.
    signers: HashMap<(&'s Name, &'s [u8]), &'s Certificate>,
}

impl<'p, 's, 'a> Running<'p, 's, 'a> {
    pub fn new(cx: &'p Context<'s, 'a>, plan: &Plan<'a>, live: &'s Survey<'a>) -> Self {
        let users = Users::new(cx, plan, live);
        let former =
            keyed_secrets(plan).filter_map(|secret| Some(&users.predecessors.former(&Store::secret(secret))?.name));
        let keyed = keyed_secrets(plan).chain(former).filter_map(|secret| live.objects.find(Kind::Secret, secret));
        let keyed: Vec<_> = keyed.collect();
        let retiring = keyed.iter().flat_map(retiring_in);
        let certificates = live.inventory.values.iter().flat_map(|value| &value.certificates);
        Self {
            cx,
            live,
            users,
            retiring: retiring.collect(),
            signers: certificates
                .filter_map(|one| Some(((&one.profile().subject, one.subject_key_id()?), one)))
                .collect(),
        }
    }

    /// Whether a pod may hold something other than what the running Secrets and ConfigMaps do.
    pub fn has_old_pods(&self) -> bool {
        self.users.pending.is_some()
    }

    /// Whether a running certificate already comes from the signer that the plan has for it.
    pub fn is_current(&self, plan: &Plan, running: &Certificate, identity: Identity) -> bool {
        let issuer = match plan.certificates.get(identity).map(|issuance| &issuance.issuer) {
            Some(Issuer::Supplied(ca)) => return running.is_signed_by(&ca.certificate),
            Some(Issuer::Ours(parent)) => *parent,
            Some(Issuer::Itself) | None => identity,
        };
        let signer = running.authority_key_id().and_then(|key_id| self.signers.get(&(running.issuer(), key_id)));
        running.mark().is_some_and(|mark| mark.issuer == Some(issuer))
            && self.is_signer(plan, running, &Block::Certificate(identity))
            && plan.certificates.get(issuer).is_none_or(|planned| planned.profile.subject == *running.issuer())
            && signer.is_none_or(|signer| self.is_as_planned(plan, signer, issuer))
    }

    /// A CA keeps its identity when it gets another subject or algorithm, and then verifies nothing that it signed before.
    fn is_as_planned(&self, plan: &Plan, running: &Certificate, identity: Identity) -> bool {
        plan.certificates.get(identity).filter(|planned| planned.profile.is_ca).is_none_or(|planned| {
            planned.profile.subject == running.profile().subject
                && Some(self.cx.algorithm(identity, planned)) == running.public_key().algorithm()
        })
    }

    /// Whether a running certificate is the version of `planned` that signs.
    pub fn is_signer(&self, plan: &Plan, running: &Certificate, planned: &Block) -> bool {
        self.is_among_first(1, plan, running, planned)
    }

    /// Whether it is one of the versions that the plan writes anyway.
    pub fn is_trusted(&self, plan: &Plan, running: &Certificate, planned: &Block) -> bool {
        self.is_among_first(usize::MAX, plan, running, planned)
    }

    /// Whether it is `planned`, from whatever seed and generation.
    pub fn is_version_of(&self, running: &Certificate, planned: &Block) -> bool {
        self.cx.is_own(running) && running.mark().map(|mark| mark.identity) == planned.identity()
    }

    fn is_among_first(&self, count: usize, plan: &Plan, running: &Certificate, planned: &Block) -> bool {
        let Block::Certificate(identity) = planned else { return *planned == Block::Supplied(running.clone()) };
        let (seeds, generations) = (&self.cx.seeds, self.cx.generations(plan, *identity));
        running.mark().filter(|_| self.is_version_of(running, planned)).is_some_and(|mark| {
            mark.is_for_cluster(&self.cx.install)
                && self.is_as_planned(plan, running, *identity)
                && (seeds.is_empty() || seeds.iter().take(count).any(|seed| *seed == mark.seed))
                && generations.iter().take(count).any(|generation| *generation == mark.generation)
        })
    }

    /// Whether the last deploy kept this CA only for the move.
    pub fn is_retiring(&self, ca: &Certificate) -> bool {
        !self.retiring.is_empty() && self.retiring.contains(fingerprint(ca).as_str())
    }
}

/// Whether a dump has a CA that is kept for a move, or two versions of one. Then the pods decide the next step.
pub fn shows_old_cas(live: &Survey) -> bool {
    let has_versions = |certificates: &[Certificate]| {
        let mut seen = HashSet::new();
        certificates.iter().filter_map(Certificate::mark).any(|mark| !seen.insert(mark.identity))
    };
    live.objects.of(Kind::Secret).any(|secret| secret.annotation(RETIRING).exists())
        || live.inventory.values.iter().any(|value| has_versions(&value.certificates))
}

pub fn record_retiring<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, secret: &Store, cas: &[&Certificate]) {
    let fingerprints = Vec::from_iter(cas.iter().copied().map(fingerprint).collect::<BTreeSet<_>>());
    super::annotate(cx, plan, secret, RETIRING, (!fingerprints.is_empty()).then(|| fingerprints.join(",")));
}

/// The fingerprints of the CAs that bundles keep only for this Secret.
pub fn retiring_in<'a>(secret: &Object<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    secret.annotation(RETIRING).str().into_iter().flat_map(|list| list.split(','))
}

/// The start of what `openssl x509 -fingerprint -sha256` prints. Hex alone could pass for a number in YAML.
pub fn fingerprint(certificate: &Certificate) -> String {
    format!("sha256:{}", hex::encode(&Sha256::digest(certificate.der())[..8]))
}

pub fn keyed_secrets<'p>(plan: &'p Plan) -> impl Iterator<Item = &'p Ref> {
    let secrets = plan.stores.names().filter(|store| store.is_secret()).map(|store| &store.name);
    secrets.filter(|secret| !plan.stores.pairs_in(secret).is_empty())
}
