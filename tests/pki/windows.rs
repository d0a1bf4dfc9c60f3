use jiff::SignedDuration;

use super::*;

#[test]
fn a_leaf_has_about_half_its_life_left_and_changes_once_a_window() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (second, hour) = (SignedDuration::from_secs(1), SignedDuration::from_hours(1));
    for _ in 0..2000 {
        let install = Install { namespace: rng.u32(..).to_string(), ..Install::default() };
        let lifetime: Lifetime = format!("{}h", rng.u32(720..=876_000)).parse().unwrap();
        let now = Timestamp::from_second(rng.i64(0..4_000_000_000)).unwrap();
        let at = |time| Validity::window(&install, lifetime, time);
        let (window, half) = (at(now), lifetime.duration() / 2);
        assert_eq!(window.not_after.duration_since(window.not_before), lifetime.duration());
        assert!(window.contains(now - hour) && window.contains(now + half - hour) && window.has_quarter_left(now));
        let renewal = window.not_before + half + hour;
        assert_eq!([at(window.not_before + hour), at(renewal - second)], [window; 2]);
        assert_eq!(at(renewal).not_before, window.not_before + half);
        assert!(window.has_quarter_left(window.not_after - half / 2));
        assert!(!window.has_quarter_left(window.not_after - half / 2 + second));
    }
}

#[test]
fn installs_renew_at_different_times() {
    let other = Install { instance: None, ..install() };
    assert_ne!(Validity::window(&other, Lifetime::default(), now()), window());
}

#[test]
fn within_moves_only_the_end() {
    let outer = Validity { not_before: now(), not_after: now() };
    assert_eq!(window().within(outer), Validity { not_after: now(), ..window() });
    assert_eq!(window().within(Validity::authority()), window());
}

#[test]
fn the_ends_of_time_are_no_panic() {
    let issue_at =
        |now| Holder::ca("a").try_issue(&authority("a"), Validity::window(&install(), Lifetime::default(), now), None);
    assert!(issue_at(Timestamp::MIN).is_err());
    assert_eq!(issue_at(Timestamp::MAX).unwrap().validity().not_after.as_second(), Timestamp::MAX.as_second());
}

#[test]
fn lifetimes_and_durations() {
    for (text, shown) in [("10y", "10y"), ("2160h", "90d"), ("8760h0m0s", "1y"), ("30d1h", "721h")] {
        let lifetime: Lifetime = serde_json::from_value(text.into()).unwrap();
        assert_eq!(serde_json::to_value(lifetime).unwrap(), shown);
    }
    for text in ["29d", "101y", "6m"] {
        assert!(text.parse::<Lifetime>().unwrap_err().to_string().contains("30d to 100y"));
    }
    assert_eq!(parse_duration("0d"), Ok(SignedDuration::ZERO));
    for text in ["", "90", "d", "-1d", "1.5h", "1 d", "3w", "9é", "99999999999999999y"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}
