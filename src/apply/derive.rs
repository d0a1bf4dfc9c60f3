//! Derives keys and signs certificates, on all cores.

use std::collections::{BTreeMap, BTreeSet};

use super::{Issuances, Issued};
use crate::context::Context;
use crate::finding::{Code, Result};
use crate::parallel;
use crate::pki::{
    self, Algorithm, Certificate, CertificateTemplate, Distrust, Identity, KeyRequest, PrivateKey, Seeds, Signer, Usage,
};
use crate::plan::{Issuance, Issuer, Plan};

/// Fewer certificates than this are not worth a thread.
const SMALLEST_BATCH: usize = 8;
/// The most RSA work in one run, in RSA-2048 keys. It takes minutes of processor time; large charts need a few dozen.
const MOST_RSA_WORK: usize = 5120;

/// One version of a planned certificate: a leaf has one, a CA one for each seed and generation.
struct Version<'p> {
    request: KeyRequest<'p>,
    key: PrivateKey,
}

type Signed<'p> = BTreeMap<Identity, Vec<(Version<'p>, Certificate)>>;

pub fn all(cx: &Context, plan: &Plan, seeds: &Seeds, needed: &BTreeSet<Identity>) -> Result<Issuances> {
    let mut requests = Vec::new();
    for (&identity, issuance) in
        needed.iter().filter_map(|identity| Some((identity, plan.certificates.get(*identity)?)))
    {
        let algorithm = cx.algorithm(identity, issuance);
        let generations = cx.generations(plan, identity);
        let versions = seeds.all().flat_map(|seed| {
            generations.iter().map(move |&generation| KeyRequest { seed, identity, generation, algorithm })
        });
        requests.extend(versions.take(if issuance.profile.is_ca { usize::MAX } else { 1 }));
    }
    limit_rsa_work(plan, &requests)?;
    let keys =
        pki::derive_keys(&cx.install, &requests, cx.hints).map_err(|error| Code::BadSeed.says(error.to_string()))?;

    let mut levels: BTreeMap<usize, Vec<Version>> = BTreeMap::new();
    for (request, key) in requests.into_iter().zip(keys) {
        levels.entry(plan.certificates.lineage(request.identity).count()).or_default().push(Version { request, key });
    }
    let mut signed = Signed::new();
    for level in levels.into_values() {
        let certificates =
            parallel::map(level.len() >= SMALLEST_BATCH, &level, |version| sign(cx, plan, version, &signed));
        for (version, certificate) in level.into_iter().zip(certificates) {
            signed.entry(version.request.identity).or_default().push((version, certificate?));
        }
    }
    let issued = |(identity, versions): (_, Vec<(Version, _)>)| {
        let (versions, certificates): (Vec<_>, _) = versions.into_iter().unzip();
        (identity, Issued { certificates, key: versions.into_iter().next().map(|signer| signer.key) })
    };
    Ok(signed.into_iter().map(issued).collect())
}

/// Without a limit, a few kilobytes of Certificates could keep a shared Argo CD sidecar busy for hours.
fn limit_rsa_work(plan: &Plan, requests: &[KeyRequest]) -> Result<()> {
    let work: usize = requests.iter().map(|request| rsa_work(request.algorithm)).sum();
    if work <= MOST_RSA_WORK {
        return Ok(());
    }
    let costliest = requests.iter().max_by_key(|request| rsa_work(request.algorithm));
    let place = costliest.and_then(|request| plan.certificates.get(request.identity)).map(|it| it.place.clone());
    let message = format!(
        "the manifests ask for too many RSA keys: as much work as {work} keys of 2048 bits, and the limit is \
         {MOST_RSA_WORK}"
    );
    let fix = "ask for smaller keys, set `keyAlgorithm: ecdsa-p256`, or split the manifests into several installs";
    Code::BadInput.says(message).at(place.unwrap_or_default()).fix(fix).fail()
}

/// The search for primes grows with about the fourth power of a key's size.
fn rsa_work(algorithm: Algorithm) -> usize {
    match algorithm {
        Algorithm::EcdsaP256 | Algorithm::EcdsaP384 | Algorithm::EcdsaP521 | Algorithm::Ed25519 => 0,
        Algorithm::Rsa2048 => 1,
        Algorithm::Rsa3072 => 5,
        Algorithm::Rsa4096 => 16,
        Algorithm::Rsa8192 => 256,
    }
}

fn sign(cx: &Context, plan: &Plan, version: &Version, signed: &Signed) -> Result<Certificate> {
    let KeyRequest { seed, identity, generation, .. } = version.request;
    let unsigned = || {
        Box::new(
            Code::Conflict
                .says("a certificate's chain of issuers never reaches a root CA")
                .fix("have a self-signed CA sign the top of the chain"),
        )
    };
    let issuance = plan.certificates.get(identity).ok_or_else(unsigned)?;
    let is_ca = issuance.profile.is_ca;
    let validity = cx.validity(plan, identity);
    let signer = match &issuance.issuer {
        Issuer::Itself => None,
        Issuer::Supplied(ca) => Some(Signer { certificate: &ca.certificate, key: &ca.key }),
        Issuer::Ours(parent) => {
            // An intermediate is signed by the version of its root that has the same seed and generation.
            let versions = signed.get(parent).ok_or_else(unsigned)?;
            let is_same_version = |(other, _): &&(Version, _)| {
                is_ca && std::ptr::eq(other.request.seed, seed) && other.request.generation == generation
            };
            let (parent, certificate) =
                versions.iter().find(is_same_version).or(versions.first()).ok_or_else(unsigned)?;
            Some(Signer { certificate, key: &parent.key })
        }
    };
    let (profile, install, seed) = (&issuance.profile, &cx.install, seed.fingerprint());
    let request =
        CertificateTemplate { profile, key: &version.key, identity, validity, install, seed, generation, signer };
    let certificate = pki::issue(&request, cx.hints).map_err(|error| {
        Code::BadInput
            .says(format!("certwire cannot issue this certificate: {error}"))
            .at(issuance.place.clone())
            .fix("correct the object, or list it under `skip` in certwire's configuration")
    })?;
    check_constraints(cx, issuance, &certificate)?;
    Ok(certificate)
}

/// A supplied CA may be limited to some names or usages.
fn check_constraints(cx: &Context, issuance: &Issuance, certificate: &Certificate) -> Result<()> {
    let Issuer::Supplied(ca) = &issuance.issuer else { return Ok(()) };
    let chain: Vec<_> = [certificate].into_iter().chain(ca.chain()).cloned().collect();
    let usage =
        [Usage::ServerAuth, Usage::ClientAuth].into_iter().find(|usage| issuance.profile.usages.contains(usage));
    let (code, limit) = match pki::verify(&chain, &chain[chain.len() - 1..], usage.unwrap_or(Usage::Any), cx.now) {
        Err(Distrust::Constrained(_)) => (Code::Untrusted, "its name constraints or path length forbid"),
        Err(Distrust::WrongUsage(_)) => (Code::WrongUsage, "its extended key usage forbids"),
        _ => return Ok(()),
    };
    let finding = code.says(format!(
        "the supplied CA `{}` cannot sign this certificate: {limit} it",
        ca.certificate.profile().subject
    ));
    finding
        .at(issuance.place.clone())
        .related("the CA is here", ca.place.clone())
        .fix("supply a CA without that limit")
        .fail()
}
