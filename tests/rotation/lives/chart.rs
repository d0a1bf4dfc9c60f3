//! What a user deploys: a webhook, perhaps with a second workload and mutual TLS, and the settings that change.

use certwire::pki::{Seeds, rotate};
use certwire::{Config, Options, Outcome, Seeding, Sight};

use crate::common::{HOST, Pair};
use crate::foreign::{certificate, chart, issuer, trusting};
use crate::state::{NOW, SEED};

/// What made the certificates before certwire.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    GenCa,
    CertManager,
    HandMade,
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Image,
    CaSubject,
    SecretName,
    /// The next of the three steps.
    Seed,
    /// Likewise.
    Generation,
    /// A new generation with no overlap, which certwire has to spread over three deploys.
    GenerationAtOnce,
}

pub struct Chart {
    pub origin: Origin,
    image: u32,
    subject: u32,
    name: u32,
    seeds: String,
    rotations: u8,
    generations: Vec<u32>,
}

impl Chart {
    pub fn new(origin: Origin) -> Self {
        Self { origin, image: 1, subject: 1, name: 0, seeds: SEED.into(), rotations: 0, generations: vec![1] }
    }

    pub fn change(&mut self, change: Change) {
        let newest = *self.generations.iter().max().unwrap();
        match change {
            Change::Image => self.image += 1,
            Change::CaSubject => self.subject += 1,
            Change::SecretName => self.name += 1,
            Change::Seed => {
                self.rotations += 1;
                let fresh = format!("{:02x}{}", self.rotations, &SEED[2..]).parse::<Seeds>().unwrap();
                self.seeds = rotate(&self.seeds, fresh.signer().clone()).unwrap().0.to_string();
            }
            Change::Generation => match self.generations[..] {
                [only] => self.generations = vec![only, only + 1],
                [old, new] if old < new => self.generations.reverse(),
                _ => self.generations = vec![newest],
            },
            Change::GenerationAtOnce => self.generations = vec![newest + 1],
        }
    }

    /// What runs before certwire's first deploy, and the part of it that no deploy owns.
    pub fn before_certwire(&self) -> (String, String) {
        let ca = Pair::of_helm("ca-1", None);
        match self.origin {
            Origin::HandMade => (trusting(&chart(), &ca), Pair::of_helm(HOST, Some(&ca)).secret("guard-tls", &ca)),
            Origin::GenCa => (self.signed_by(&ca), String::new()),
            Origin::CertManager => (self.signed_by(&ca) + &ca.secret("root", &ca), String::new()),
        }
    }

    fn signed_by(&self, ca: &Pair) -> String {
        let secret = |name, host| Pair::of_helm(host, Some(ca)).secret(&self.secret(name), ca);
        trusting(&self.workloads(), ca) + &secret("guard", HOST) + &secret("peer", "peer.shop.svc")
    }

    fn secret(&self, workload: &str) -> String {
        format!("{workload}-tls{}", "x".repeat(self.name as usize))
    }

    fn workloads(&self) -> String {
        let guard = chart().replace("guard:1", &format!("guard:{}", self.image));
        let guard = guard.replace("guard-tls", &self.secret("guard"));
        let peer = guard.split("---\n").nth(1).unwrap().replace("guard", "peer");
        if self.origin == Origin::HandMade { guard } else { format!("{guard}---\n{peer}") }
    }

    fn render(&self) -> String {
        let subject = format!("ca-{}", self.subject);
        let leaf = |name| {
            let spec = format!("dnsNames: [{name}.shop.svc], usages: [server auth, client auth]");
            certificate(&self.secret(name), "root", &spec)
        };
        match self.origin {
            Origin::HandMade => self.workloads(),
            Origin::GenCa => self.signed_by(&Pair::of_helm(&subject, None)),
            Origin::CertManager => {
                let root = certificate("root", "self", &format!("isCA: true, commonName: {subject}"));
                [self.workloads(), issuer("self"), issuer("root"), root, leaf("guard"), leaf("peer")].concat()
            }
        }
    }

    pub fn transform(&self, dump: &str) -> Outcome<String> {
        let spec = format!(
            "generations: {:?}, allow: [seed-changed], namespace: shop, keyAlgorithm: ecdsa-p256",
            self.generations
        );
        let config = format!("apiVersion: certwire.dev/v1alpha1\nkind: Certwire\nspec: {{{spec}}}\n");
        let (first, second) = (self.render(), (self.origin == Origin::GenCa).then(|| self.render()));
        let options = Options {
            config: Config::parse(&config, "certwire.yaml").unwrap(),
            seeding: Seeding::Seeds(self.seeds.parse().unwrap()),
            sight: Sight {
                cluster: Some(certwire::parse(dump, None).unwrap()),
                is_dump_complete: true,
                second_render: second.as_ref().map(|second| certwire::parse(second, None).unwrap()),
                ..Sight::default()
            },
            ..Options::at(NOW.parse().unwrap())
        };
        let Outcome { output, findings, explanation, due } =
            certwire::transform(&certwire::parse(&first, None).unwrap(), &options);
        Outcome { output: output.map(|output| output.to_string()), findings, explanation, due }
    }
}
