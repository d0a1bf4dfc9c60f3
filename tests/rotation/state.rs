//! One deploy of an install, and the handshakes between two of them, judged by webpki.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use certwire::pki::{Certificate, Pkcs12, PrivateKey};
use certwire::{Code, Config, Due, Finding, Options, Seeding, Sight};
use jiff::Timestamp;
use regex::Regex;
use rustls_pki_types::{CertificateDer, UnixTime};
use yaml_rust2::{Yaml, YamlLoader};

/// These guard nothing.
pub const SEED: &str = "3f9c1e7a5b2d8046c7e1f39a04b86d52e9a7c3105f4b8d26a1c09e73b5d4f862";
pub const OTHER_SEED: &str = "b81d47e06a93c25f7e0d9b41c6a8235fd0974e1bc35a68f2914de7a03c5b8f61";
/// Within the hour after Helm rendered the fixtures that hold its certificates.
pub const NOW: &str = "2027-01-01T12:02:00Z";
pub const WEBHOOK: &str = include_str!("../../examples/webhook/manifests.yaml");

static PEM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)-----BEGIN ([A-Z ]+)-----(.*?)-----END [A-Z ]+-----").unwrap());
static ENCODED: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9+/]{100,}=*").unwrap());

#[derive(Clone)]
pub struct Deploy {
    pub manifests: String,
    /// The fields of the configuration's `spec`, in flow style.
    pub spec: String,
    pub seeds: String,
    pub now: Timestamp,
    pub second_render: Option<String>,
}

impl Deploy {
    pub fn of(manifests: &str) -> Self {
        Self {
            manifests: manifests.into(),
            spec: String::new(),
            seeds: SEED.into(),
            now: NOW.parse().unwrap(),
            second_render: None,
        }
    }

    pub fn with(&self, spec: &str) -> Self {
        Self { spec: spec.into(), ..self.clone() }
    }

    pub fn seeded(&self, seeds: &str) -> Self {
        Self { seeds: seeds.into(), ..self.clone() }
    }

    pub fn reading(&self, manifests: &str) -> Self {
        Self { manifests: manifests.into(), ..self.clone() }
    }

    pub fn attempt(&self, live: Option<&str>) -> Result<State, Vec<Finding>> {
        let config = format!("apiVersion: certwire.dev/v1alpha1\nkind: Certwire\nspec: {{{}}}\n", self.spec);
        let options = Options {
            config: Config::parse(&config, "certwire.yaml").unwrap(),
            seeding: Seeding::Seeds(self.seeds.parse().unwrap()),
            sight: Sight {
                cluster: live.map(|live| certwire::parse(live, Some("live.yaml")).unwrap()),
                second_render: self.second_render.as_ref().map(|again| certwire::parse(again, None).unwrap()),
                ..Sight::default()
            },
            ..Options::at(self.now)
        };
        let outcome = certwire::transform(&certwire::parse(&self.manifests, None).unwrap(), &options);
        let Some(output) = outcome.output else { return Err(outcome.findings) };
        Ok(State { findings: outcome.findings, due: outcome.due, ..State::of(&output.to_string()) })
    }

    pub fn fresh(&self) -> State {
        self.attempt(None).unwrap()
    }

    pub fn onto(&self, live: &str) -> State {
        self.attempt(Some(live)).unwrap()
    }

    /// The first error, with its fix.
    pub fn refusal(&self, live: &str) -> (Code, String) {
        let error = self.attempt(Some(live)).err().expect("it was not refused").remove(0);
        (error.code, format!("{}: {}", error.message, error.fix.unwrap_or_default()))
    }
}

#[derive(Clone, Default)]
pub struct State {
    pub text: String,
    pub findings: Vec<Finding>,
    pub due: Option<Due>,
    /// By `KIND/NAME/FIELD/…`.
    pub certificates: BTreeMap<String, Vec<Certificate>>,
    pub keys: BTreeMap<String, PrivateKey>,
}

/// A place that presents a certificate, a place that verifies it, and whether it is a client's.
pub type Link = (String, String, bool);

impl State {
    pub fn of(text: &str) -> Self {
        let mut state = Self { text: text.into(), ..Self::default() };
        for object in YamlLoader::load_from_str(text).unwrap() {
            let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|part| part.as_str().unwrap_or(""));
            state.read(&format!("{kind}/{name}"), &object);
        }
        state
    }

    fn read(&mut self, place: &str, node: &Yaml) {
        match node {
            Yaml::Hash(map) => map.iter().for_each(|(key, value)| {
                self.read(&format!("{place}/{}", key.as_str().unwrap_or("").replace("stringData", "data")), value);
            }),
            Yaml::Array(items) => {
                items.iter().zip(0..).for_each(|(item, at)| self.read(&format!("{place}/{at}"), item))
            }
            Yaml::String(text) => self.scan(place, text),
            _ => {}
        }
    }

    fn scan(&mut self, place: &str, text: &str) {
        for block in PEM.captures_iter(text) {
            let der = BASE64_STANDARD.decode(block[2].replace("\\n", "").split_whitespace().collect::<String>());
            self.add(place, &der.unwrap_or_default());
        }
        let encoded = ENCODED.find_iter(text).filter_map(|encoded| BASE64_STANDARD.decode(encoded.as_str()).ok());
        for (bytes, at) in encoded.zip(0..) {
            let place = if at == 0 { place.into() } else { format!("{place}#{at}") };
            match String::from_utf8(bytes) {
                Ok(text) => self.scan(&place, &text),
                Err(binary) => self.add(&place, binary.as_bytes()),
            }
        }
    }

    fn add(&mut self, place: &str, der: &[u8]) {
        if let Ok(certificate) = Certificate::from_der(der) {
            self.certificates.entry(place.into()).or_default().push(certificate);
        } else if let Ok((key, _)) = PrivateKey::from_der(der) {
            self.keys.insert(place.into(), key);
        } else if let Some(store) = Pkcs12::read(der) {
            self.certificates.insert(place.into(), store.certificates);
        }
    }

    /// Which of the three deploys this is.
    pub fn step(&self) -> u8 {
        let says = |step| self.findings.iter().any(|note| note.message.contains(&format!("step {step} of 3")));
        [1, 2].into_iter().find(|step| says(*step)).unwrap_or(3)
    }

    /// Whether `trust` here accepts what `place` presents in `other`.
    pub fn accepts(&self, other: &State, (place, trust, is_client): &Link, now: Timestamp) -> bool {
        let ders = |state: &State, place: &str| -> Vec<CertificateDer> {
            state.certificates.get(place).into_iter().flatten().map(|known| known.der().to_vec().into()).collect()
        };
        let (chain, bundle) = (ders(other, place), ders(self, trust));
        // Otherwise every chain would verify itself through its intermediate.
        let roots = bundle.iter().zip(self.certificates.get(trust).into_iter().flatten());
        let roots = roots.filter(|(_, known)| *known.issuer() == known.profile().subject);
        let anchors: Vec<_> = roots.map(|(der, _)| webpki::anchor_from_trusted_cert(der).unwrap()).collect();
        let usage = if *is_client { webpki::KeyUsage::client_auth() } else { webpki::KeyUsage::server_auth() };
        let time = UnixTime::since_unix_epoch(now.as_duration().unsigned_abs());
        chain.split_first().is_some_and(|(leaf, rest)| {
            let leaf = webpki::EndEntityCert::try_from(leaf).unwrap();
            leaf.verify_for_usage(webpki::ALL_VERIFICATION_ALGS, &anchors, rest, time, usage, None, None).is_ok()
        })
    }

    /// The places that start with a certificate whose key is in the same object.
    fn presenters(&self) -> impl Iterator<Item = &String> {
        let has_key = |(place, chain): &(&String, &Vec<Certificate>)| {
            self.keys.iter().any(|(own, key)| object(own) == object(place) && key.public() == chain[0].public_key())
        };
        self.certificates.iter().filter(has_key).map(|(place, _)| place)
    }

    /// Every handshake that works within this state.
    pub fn links(&self, now: Timestamp) -> BTreeSet<Link> {
        let pairs = self.presenters().flat_map(|place| self.certificates.keys().map(move |trust| (place, trust)));
        let links = pairs.flat_map(|(place, trust)| [false, true].map(|side| (place.clone(), trust.clone(), side)));
        links.filter(|link| self.accepts(self, link, now)).collect()
    }

    fn assert_keys_match(&self) {
        for (place, key) in &self.keys {
            let is_its =
                |own: &String| object(own) == object(place) && self.certificates[own][0].public_key() == key.public();
            assert!(self.certificates.keys().any(is_its), "no certificate goes with {place}");
        }
    }
}

fn object(place: &str) -> Vec<&str> {
    place.split('/').take(2).collect()
}

/// Every handshake that works at both ends works between all neighbours, in both directions. Returns those.
pub fn assert_no_gap(states: &[State], now: Timestamp) -> BTreeSet<Link> {
    let links = &states[0].links(now) & &states[states.len() - 1].links(now);
    for (step, pair) in states.windows(2).enumerate() {
        pair[1].assert_keys_match();
        for (link, (one, other)) in links.iter().flat_map(|link| [(0, 1), (1, 0), (1, 1)].map(|sides| (link, sides))) {
            assert!(
                pair[one].accepts(&pair[other], link, now),
                "{link:?}: state {} refuses {}",
                step + one,
                step + other
            );
        }
    }
    links
}

pub fn assert_revoked(first: &State, last: &State, links: &BTreeSet<Link>, now: Timestamp) {
    links.iter().for_each(|link| assert!(!last.accepts(first, link, now), "{link:?} still accepts the old key"));
}
