//! Tests of `certwire::pki` through its public interface.
#![cfg(test)]

mod foreign;
mod golden;
mod issuing;
mod names;
mod seeds;
mod verifying;
mod windows;

use certwire::pki::*;
use jiff::Timestamp;

const SEED: &str = "8c1f5e0b7a93d246e5b8017fc4a96d32f07be1589a2c64d3b71e0f85c93a6d24";
const GENERATION: Generation = Generation(2);

fn seed() -> Seed {
    SEED.parse::<Seeds>().unwrap().signer().clone()
}

fn install() -> Install {
    Install {
        namespace: "games".into(),
        instance: Some("blue".into()),
        scope: Some(Scope { group: "arcade".into(), name: "lobby".into() }),
        cluster: Some("staging".into()),
    }
}

fn now() -> Timestamp {
    "2026-06-01T00:00:00Z".parse().unwrap()
}

fn window() -> Validity {
    Validity::window(&install(), Lifetime::default(), now())
}

fn key(identity: Identity, algorithm: Algorithm) -> PrivateKey {
    let request = KeyRequest { seed: &seed(), identity, generation: GENERATION, algorithm };
    derive_keys(&install(), &[request], None).unwrap().remove(0)
}

fn server(hosts: &[&str]) -> Profile {
    Profile { names: hosts.iter().map(|host| AltName::host(host).unwrap()).collect(), ..Profile::server("web") }
}

fn authority(name: &str) -> Profile {
    Profile::authority(Name::common(name))
}

/// A key that can be given certificates, and sign others.
struct Holder {
    identity: Identity,
    key: PrivateKey,
}

impl Holder {
    fn new(identity: Identity, algorithm: Algorithm) -> Self {
        Holder { identity, key: key(identity, algorithm) }
    }

    fn ca(name: &str) -> Self {
        Holder::new(Identity::authority(name), Algorithm::EcdsaP256)
    }

    fn leaf(algorithm: Algorithm) -> Self {
        Holder::new(Identity::written("games", "web-tls", "tls.key"), algorithm)
    }

    fn try_issue(&self, profile: &Profile, validity: Validity, signer: Option<Signer>) -> Result<Certificate, Error> {
        let (key, identity, seed) = (&self.key, self.identity, seed().fingerprint());
        issue(
            &CertificateTemplate {
                profile,
                key,
                identity,
                validity,
                install: &install(),
                seed,
                generation: GENERATION,
                signer,
            },
            None,
        )
    }

    fn self_signed(&self, profile: &Profile) -> Certificate {
        self.try_issue(profile, Validity::authority(), None).unwrap()
    }

    fn signed(&self, profile: &Profile, signer: &Holder, certificate: &Certificate) -> Certificate {
        self.try_issue(profile, window(), Some(Signer { certificate, key: &signer.key })).unwrap()
    }
}
