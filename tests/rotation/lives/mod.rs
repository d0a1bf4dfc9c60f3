//! A seeded model: whatever befalls an install, everything verifies every pod, and a move can still end.
//!
//! `CERTWIRE_LIVES=2000` runs more lives, and `CERTWIRE_FIRST_LIFE=1000` leaves out the earlier ones.

mod chart;
mod cluster;

use certwire::MoveStep;
use fastrand::Rng;

use self::chart::{Change, Chart, Origin};
use self::cluster::{Cluster, Objects, objects};

const LIVES: u64 = 30;
const EVENTS: usize = 40;
/// One to repeat what was left half done, and the three steps.
const DEPLOYS_TO_FINISH: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Event {
    Deploy,
    /// The number picks which objects are applied, and their order.
    FailedDeploy(u64),
    /// To the last complete deploy after a failed one, else by one.
    Rollback,
    Change(Change),
    /// One pod is replaced if its template has changed.
    Roll(usize),
    RollAll,
    Reload(usize),
}

impl Event {
    fn random(rng: &mut Rng) -> Self {
        use Change::*;
        let changes = [Image, CaSubject, SecretName, Seed, Seed, Seed, Generation, Generation, GenerationAtOnce];
        match rng.u8(..20) {
            0..5 => Self::Deploy,
            5..9 => Self::FailedDeploy(rng.u64(..1000)),
            9 => Self::Rollback,
            10..12 => Self::Change(rng.choice(changes).unwrap()),
            12..14 => Self::Roll(rng.usize(..4)),
            14..18 => Self::RollAll,
            _ => Self::Reload(rng.usize(..4)),
        }
    }
}

struct Life {
    chart: Chart,
    cluster: Cluster,
    /// The objects that no deploy deletes.
    foreign: Objects,
    /// The latest deploy, if it was complete.
    latest: Option<Objects>,
    /// The complete deploy just before it. A rollback by more is not safe.
    previous: Option<Objects>,
    story: Vec<String>,
}

impl Life {
    fn new(origin: Origin) -> Self {
        let chart = Chart::new(origin);
        let (own, foreign) = chart.before_certwire();
        let cluster = Cluster::running(objects(&(own.clone() + &foreign)));
        let (foreign, latest) = (objects(&foreign), Some(objects(&own)));
        Self { chart, cluster, foreign, latest, previous: None, story: Vec::new() }
    }

    fn run(origin: Origin, events: &[Event]) -> Result<(), String> {
        let mut life = Self::new(origin);
        let result = events.iter().try_for_each(|event| life.undergo(*event)).and_then(|()| life.finish());
        result.map_err(|fault| format!("an install from {origin:?}\n  {}\n{fault}", life.story.join("\n  ")))
    }

    fn undergo(&mut self, event: Event) -> Result<(), String> {
        self.story.push(format!("{event:?}"));
        let pods = self.cluster.pod_count();
        match event {
            Event::Deploy => drop(self.deploy(None)?),
            Event::FailedDeploy(number) => drop(self.deploy(Some(Rng::with_seed(number)))?),
            Event::Rollback => {
                if let Some(previous) = self.previous.take() {
                    self.apply(previous, None)?;
                    self.latest = None;
                }
            }
            Event::Change(change) => self.chart.change(change),
            Event::Roll(index) => self.cluster.roll(index % pods),
            Event::RollAll => (0..pods).for_each(|index| self.cluster.roll(index)),
            Event::Reload(index) => self.cluster.reload(index % pods),
        }
        self.cluster.check()
    }

    fn deploy(&mut self, failure: Option<Rng>) -> Result<MoveStep, String> {
        let outcome = self.chart.transform(&self.cluster.dump());
        let output = outcome.output.ok_or_else(|| format!("refused: {}", outcome.findings[0].message))?;
        let step = outcome.due.map_or(MoveStep::Finish, |due| due.step);
        self.tell(&format!("{step:?}"));
        self.previous = self.latest.take();
        self.apply(objects(&output), failure)?;
        Ok(step)
    }

    /// Only a deploy that succeeds deletes what it no longer has.
    fn apply(&mut self, release: Objects, mut failure: Option<Rng>) -> Result<(), String> {
        let mut order = Vec::from_iter(release.clone());
        if let Some(rng) = &mut failure {
            rng.shuffle(&mut order);
            order.retain(|_| rng.bool());
        }
        for (name, object) in order {
            failure.iter().for_each(|_| self.tell(&name));
            self.cluster.objects.insert(name, object);
            self.cluster.check()?;
        }
        if failure.is_none() {
            self.cluster.objects.retain(|name, _| release.contains_key(name) || self.foreign.contains_key(name));
            self.latest = Some(release);
            return self.cluster.can_start_pods().then_some(()).ok_or("a Secret that pods mount is gone".into());
        }
        Ok(())
    }

    fn tell(&mut self, detail: &str) {
        *self.story.last_mut().unwrap() += &format!(" {detail}");
    }

    fn finish(&mut self) -> Result<(), String> {
        for _ in 0..DEPLOYS_TO_FINISH {
            self.story.push("at last, Deploy".into());
            let step = self.deploy(None)?;
            self.undergo(Event::RollAll)?;
            if step == MoveStep::Finish {
                return Ok(());
            }
        }
        Err("the move does not end".into())
    }
}

/// Leaves out every event that the fault does not need.
fn shortest(origin: Origin, mut events: Vec<Event>, mut story: String) -> String {
    loop {
        let length = events.len();
        for index in (0..length).rev() {
            let fewer = [&events[..index], &events[index + 1..]].concat();
            if let Err(shorter) = Life::run(origin, &fewer) {
                (events, story) = (fewer, shorter);
            }
        }
        if events.len() == length {
            return story;
        }
    }
}

fn live_from(origin: Origin) {
    let number = |name, default| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    let lives = number("CERTWIRE_FIRST_LIFE", 0)..number("CERTWIRE_LIVES", LIVES);
    lives.filter(|life| life % 3 == origin as u64).for_each(|life| live(origin, life));
}

fn live(origin: Origin, life: u64) {
    let mut rng = Rng::with_seed(life);
    let events: Vec<_> = (0..EVENTS).map(|_| Event::random(&mut rng)).collect();
    if let Err(story) = Life::run(origin, &events) {
        panic!("life {life}, {}", shortest(origin, events, story));
    }
}

/// Longer runs found faults in these.
#[test]
fn that_once_failed() {
    for (origin, life) in [
        (Origin::GenCa, 39),
        (Origin::CertManager, 70),
        (Origin::HandMade, 161),
        (Origin::GenCa, 252),
        (Origin::GenCa, 411),
    ] {
        live(origin, life);
    }
}

/// The pods never restart, and their Secrets go with the first deploy.
#[test]
fn whose_secrets_are_renamed_again_and_again() {
    let rename = Event::Change(Change::SecretName);
    for (origin, failure) in
        [Origin::GenCa, Origin::CertManager].into_iter().flat_map(|it| (0..6).map(move |n| (it, n)))
    {
        let events = [rename, Event::Deploy, rename, Event::FailedDeploy(failure), rename, Event::Deploy];
        Life::run(origin, &events).unwrap_or_else(|story| panic!("{story}"));
    }
}

#[test]
fn whose_key_is_lost_before_all_pods_trust_the_new_ca() {
    for lost in [&["Secret/guard-tls"][..], &["Secret/guard-tls", "Secret/peer-tls"]] {
        let mut life = Life::new(Origin::GenCa);
        life.undergo(Event::Deploy).unwrap();
        life.cluster.objects.retain(|name, _| !lost.contains(&name.as_str()));
        let refusal = life.undergo(Event::Deploy).unwrap_err();
        assert!(refusal.starts_with("refused") && refusal.contains("key from Secret/shop/guard-tls,"), "{refusal}");
    }
}

#[test]
fn whose_secret_is_lost_later() {
    for steps in [2, 3] {
        let mut life = Life::new(Origin::GenCa);
        let events = [Event::RollAll, Event::Deploy].repeat(steps);
        events.into_iter().try_for_each(|event| life.undergo(event)).unwrap();
        life.cluster.objects.remove("Secret/guard-tls").unwrap();
        life.finish().unwrap();
    }
}

/// Only the lost Secret showed that the pods need their old CA.
#[test]
fn whose_only_secret_under_an_old_ca_is_lost() {
    let mut life = Life::new(Origin::GenCa);
    let mut events = [Event::Deploy, Event::RollAll, Event::Deploy, Event::Roll(2), Event::Roll(3)].into_iter();
    events.try_for_each(|event| life.undergo(event)).unwrap();
    life.cluster.objects.remove("Secret/guard-tls").unwrap();
    life.cluster.forget_annotation("Secret/peer-tls", "certwire.dev/retiring");
    assert_eq!(life.deploy(None), Ok(MoveStep::Switch));
    life.finish().unwrap();
}

#[test]
fn of_a_chart_that_made_its_own_certificates() {
    live_from(Origin::GenCa);
}

#[test]
fn of_a_chart_for_cert_manager() {
    live_from(Origin::CertManager);
}

#[test]
fn of_a_chart_with_a_hand_made_secret() {
    live_from(Origin::HandMade);
}
