//! A seeded property: for any time, lifetime and step, neighbouring states verify each other, mutual TLS included.

use certwire::pki::{Seed, Seeds, rotate};
use fastrand::Rng;
use jiff::SignedDuration;

use crate::state::{Deploy, State, WEBHOOK, assert_no_gap, assert_revoked};

const CASES: u64 = 24;
const DAY: i64 = 86_400;
const GENERATIONS: [&str; 4] = ["[1]", "[1, 2]", "[2, 1]", "[2]"];

/// A webhook that also has two clients: one under a shared authority, one under a CA of its own.
struct Install {
    deploy: Deploy,
    /// In days: the install's, the server's and a client's.
    lifetimes: [i64; 3],
}

impl Install {
    fn random(rng: &mut Rng) -> Self {
        let namespace = format!("shop-{}", rng.u32(..));
        let mut deploy = Deploy::of(&WEBHOOK.replace("shop", &namespace)).seeded(&hex::encode(seed_bytes(rng)));
        deploy.now += SignedDuration::from_secs(rng.i64(0..30 * 365 * DAY));
        let lifetimes = [(); 3].map(|()| if rng.bool() { rng.i64(30..120) } else { rng.i64(120..7300) });
        Self { deploy, lifetimes }
    }

    /// `generations` are the install's, the authority's and the lone client's.
    fn with(&self, generations: [Option<&str>; 3]) -> Deploy {
        let [install, authority, client] =
            generations.map(|list| list.map_or(String::new(), |list| format!("generations: {list},")));
        let [all, server, player] = self.lifetimes;
        self.deploy.with(&format!(
            "{install} lifetime: {all}d, authorities: [{{{authority} name: players}}], \
             servers: [{{service: guard, lifetime: {server}d}}], \
             instance: '', clients: [{{name: player, secret: player, server: guard, authority: players, lifetime: {player}d}}, \
                       {{{client} name: lone, secret: lone, server: guard, trustedBy: Secret/clients}}], \
             bundles: [{{authority: players, to: Secret/clients, key: players.crt}}]"
        ))
    }
}

fn seed_bytes(rng: &mut Rng) -> [u8; 32] {
    std::array::from_fn(|_| rng.u8(..))
}

fn for_each_install(check: impl Fn(&Install, &mut Rng)) {
    for case in 0..CASES {
        let mut rng = Rng::with_seed(case);
        check(&Install::random(&mut rng), &mut rng);
    }
}

fn assert_is_mutual(links: &std::collections::BTreeSet<crate::state::Link>) {
    let has =
        |place: &str, trust: &str| links.iter().any(|link| link.0.starts_with(place) && link.1.starts_with(trust));
    assert!(has("Secret/guard", "ValidatingWebhookConfiguration") && has("Secret/guard", "Secret/player"));
    assert!(has("Secret/player", "Secret/clients") && has("Secret/lone", "Secret/clients"));
}

fn restart_hash(state: &State) -> &str {
    let deployment = &state.text[state.text.find("kind: Deployment").unwrap()..];
    deployment.lines().find(|line| line.contains("certwire.dev/hash")).unwrap()
}

#[test]
fn renewal_keeps_keys_and_restarts_exactly_when_a_certificate_changes() {
    for_each_install(|install, rng| {
        let old = install.with([None; 3]);
        // Whatever is rendered has half its life left, less the hour for slow clocks.
        let longest_wait = install.lifetimes.iter().min().unwrap() * DAY / 2 - 3600;
        let wait = if rng.bool() { longest_wait } else { rng.i64(0..longest_wait) };
        let new = Deploy { now: old.now + SignedDuration::from_secs(wait), ..old.clone() };
        let states = [old.fresh(), new.fresh()];
        assert_is_mutual(&assert_no_gap(&states, new.now));

        let [before, after] = &states;
        assert!(before.keys.iter().all(|(place, key)| after.keys[place].public() == key.public()));
        let served = |state: &State| state.certificates["Secret/guard-certwire/data/tls.crt"].clone();
        assert_eq!(restart_hash(before) == restart_hash(after), served(before) == served(after));
        assert_eq!(new.onto(&before.text).text, after.text, "a dump holds up a renewal");
    });
}

#[test]
fn a_seed_rotates_alike_in_fresh_renders_fed_back_output_and_with_a_dump() {
    for_each_install(|install, rng| {
        let mut deploy = install.with([None; 3]);
        let next: Seed = hex::encode(seed_bytes(rng)).parse::<Seeds>().unwrap().signer().clone();
        let mut states = vec![deploy.fresh()];
        for step in 0..3 {
            deploy.seeds = rotate(&deploy.seeds, next.clone()).unwrap().0.to_string();
            let (before, after) = (&states[step], deploy.fresh());
            assert_eq!(deploy.reading(&before.text).fresh().text, after.text);
            let with_dump = deploy.onto(&before.text);
            assert_eq!((&with_dump.text, with_dump.step()), (&after.text, 3));
            assert_ne!(restart_hash(before), restart_hash(&after));
            states.push(after);
        }
        let links = assert_no_gap(&states, deploy.now);
        assert_is_mutual(&links);
        assert_revoked(&states[0], &states[3], &links, deploy.now);
    });
}

#[test]
fn a_generation_revokes_what_it_covers_and_nothing_else() {
    for_each_install(|install, rng| {
        let (scope, now) = (rng.usize(..3), install.deploy.now);
        let states =
            GENERATIONS.map(|list| install.with(std::array::from_fn(|at| (at == scope).then_some(list))).fresh());
        let links = assert_no_gap(&states, now);
        assert_is_mutual(&links);
        for link in links {
            let is_covered = link.0.starts_with(["Secret/", "Secret/player", "Secret/lone"][scope]);
            assert_eq!(states[3].accepts(&states[0], &link, now), !is_covered, "{link:?}");
        }
    });
}

#[test]
fn a_dump_makes_up_for_steps_that_were_skipped() {
    for_each_install(|install, _| {
        let jump = install.with([Some("[2]"), None, None]);
        let mut states = vec![install.with([None; 3]).fresh()];
        (0..3).for_each(|step| states.push(jump.onto(&states[step].text)));
        assert_is_mutual(&assert_no_gap(&states, jump.now));
        assert_eq!(states[3].text, jump.fresh().text);
    });
}
