use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const OTHER: &str = "3ad07c915be2f6480d1ac7e93b5f82640ce9a1d7365bf08e4c2197ad60f3b58e";

fn fingerprints(text: &str) -> Vec<Fingerprint> {
    text.parse::<Seeds>().unwrap().all().map(Seed::fingerprint).collect()
}

fn base64_of(hex_digits: &str) -> String {
    BASE64_STANDARD.encode(hex::decode(hex_digits).unwrap())
}

#[test]
fn every_spelling_gives_the_same_seed() {
    let base64 = base64_of(SEED);
    let spellings = [
        seed().to_file().to_string(),
        seed().to_file().replace('\n', "\r"),
        SEED.to_uppercase(),
        format!("\u{feff}# staging\r\n\r\n  {SEED} \t\r\n\r\n"),
        format!("\u{feff}{base64}\n"),
        base64.trim_end_matches('=').to_owned(),
    ];
    for text in spellings {
        assert_eq!(fingerprints(&text), [seed().fingerprint()], "{text:?}");
    }
}

#[test]
fn wrapped_base64_is_joined() {
    let long = base64_of(&format!("{SEED}{OTHER}"));
    for column in [64, 76] {
        assert_eq!(fingerprints(&format!("{}\r\n{}\r\n", &long[..column], &long[column..])), fingerprints(&long));
    }
}

#[test]
fn refusals_name_the_cause_and_never_quote_the_file() {
    let unwrapped = base64_of(&format!("{SEED}{}", &OTHER[..32]));
    let cases = [
        ("# nothing\n".to_owned(), "no seed"),
        ("\ncorrect horse battery staple, and some more words".into(), "line 2 is neither hex nor base64"),
        ("correcthorsebatterystaplecorrecthorsebattery".into(), "passphrase"),
        ("ThisIsMyVeryLongSecretPassphraseForCertwire1".into(), "passphrase"),
        ("MyCompanyStagingClusterWebhookSigningSecret2026+".into(), "passphrase"),
        ("THEQUICKBROWNFOXJUMPSOVERTHELAZYDOGONCEAGAIN".into(), "passphrase"),
        (BASE64_STANDARD.encode("correct horse battery staple, and more\n"), "decodes to text"),
        (BASE64_STANDARD.encode(SEED), "encoded twice"),
        ("00".repeat(32), "not random"),
        ("deadbeef".repeat(8), "not random"),
        (hex::encode(Vec::from_iter(0..32)), "not random"),
        (SEED[..62].into(), "too short"),
        (SEED[..63].into(), "odd number"),
        (format!("{SEED}\n{OTHER}"), "line 2 is a second seed"),
        (format!("{unwrapped}\n{}", base64_of(OTHER)), "line 2 is a second seed"),
        (format!("next {SEED}"), "no seed signs"),
        (format!("{SEED}\nnext"), "line 2 is too short"),
        (format!("{SEED}\nnext {}", base64_of(SEED)), "repeats"),
        (format!("{SEED}\nnext {OTHER}\nprevious {OTHER}"), "line 3 is a second `next`"),
    ];
    for (text, cause) in cases {
        let message = text.parse::<Seeds>().unwrap_err().to_string();
        assert!(message.contains(cause), "{text:?} gave {message:?}");
        assert!(text.split_whitespace().all(|word| word.len() < 12 || !message.contains(word)));
    }
}

#[test]
fn random_seeds_are_accepted() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let text = BASE64_STANDARD.encode([(); 32].map(|()| rng.u8(..)));
        assert!(text.parse::<Seeds>().is_ok(), "{text}");
    }
    let fresh = Seed::random().unwrap();
    assert_eq!(fingerprints(&fresh.to_file()), [fresh.fingerprint()]);
    assert_ne!(fresh.fingerprint(), Seed::random().unwrap().fingerprint());
}

#[test]
fn rotation_takes_three_steps_and_keeps_the_rest() {
    let fresh = || OTHER.parse::<Seeds>().unwrap().signer().clone();
    let (old, new) = (seed().fingerprint(), fresh().fingerprint());
    let steps = [
        (RotationStep::NextTrusted, format!("{SEED}\r\n# end\r\nnext {OTHER}"), vec![old, new]),
        (RotationStep::NextSigns, format!("previous {SEED}\r\n# end\r\n{OTHER}"), vec![new, old]),
        (RotationStep::PreviousDropped, format!("# retired {SEED}\r\n# end\r\n{OTHER}"), vec![new]),
    ];
    let mut text = format!("\u{feff}{SEED}\r\n# end");
    for (step, expected, order) in steps {
        let rotated = rotate(&text, fresh()).unwrap();
        assert_eq!(rotated, (format!("\u{feff}{expected}\r\n").into(), step));
        text = rotated.0.to_string();
        assert_eq!(fingerprints(&text), order);
    }
    let reversed = rotate(&format!("next  {OTHER}\n{SEED}\n"), fresh()).unwrap().0;
    assert_eq!(*reversed, format!("{OTHER}\nprevious {SEED}\n"));
    assert_eq!(*rotate(reversed.trim_end(), fresh()).unwrap().0, format!("{OTHER}\n# retired {SEED}"));
}

#[test]
fn fingerprints_read_back() {
    assert_eq!(seed().fingerprint().to_string().parse(), Ok(seed().fingerprint()));
    assert!(!SEED.parse::<Fingerprint>().unwrap_err().to_string().contains(SEED));
}

#[test]
fn no_fingerprint_looks_like_a_number() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let fingerprint = fingerprints(&hex::encode([(); 32].map(|()| rng.u8(..))))[0].to_string();
        assert!(fingerprint.starts_with(char::is_alphabetic), "{fingerprint}");
    }
}

#[test]
fn every_input_changes_the_key() {
    let (seed, other) = (seed(), OTHER.parse::<Seeds>().unwrap());
    let identity = Identity::authority("a");
    let request = KeyRequest { seed: &seed, identity, generation: Generation(1), algorithm: Algorithm::Ed25519 };
    let requests = [
        request,
        KeyRequest { seed: other.signer(), ..request },
        KeyRequest { generation: Generation(256), ..request },
        KeyRequest { identity: Identity::exported("a"), ..request },
        KeyRequest { identity: Identity::written("a", "bc", "d"), ..request },
        KeyRequest { identity: Identity::written("ab", "c", "d"), ..request },
    ];
    let installs = [
        install(),
        Install { namespace: "other".into(), ..install() },
        Install { instance: None, ..install() },
        Install { cluster: None, ..install() },
        Install { scope: Some(Scope { group: "arcade".into(), name: "other".into() }), ..install() },
        Install { scope: Some(Scope { group: "other".into(), name: "lobby".into() }), ..install() },
    ];
    let keys = installs.iter().flat_map(|install| derive_keys(install, &requests, None).unwrap());
    assert_eq!(std::collections::BTreeSet::from_iter(keys.map(|key| key.public().clone())).len(), 36);
}

#[test]
fn threads_change_neither_keys_nor_their_order() {
    let (seed, algorithm) = (seed(), |index| if index == 3 { Algorithm::Rsa2048 } else { Algorithm::Ed25519 });
    let requests = Vec::from_iter((0..20).map(|index| KeyRequest {
        seed: &seed,
        identity: Identity::exported(&index.to_string()),
        generation: GENERATION,
        algorithm: algorithm(index),
    }));
    let [one, many] = [1, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let keys = pool.install(|| derive_keys(&install(), &requests, None)).unwrap();
        Vec::from_iter(keys.iter().map(|key| key.public().clone()))
    });
    assert_eq!(one, many);
    assert_eq!(&many[19], key(requests[19].identity, Algorithm::Ed25519).public());
}
