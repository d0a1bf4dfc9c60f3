use std::slice::from_ref;

use jiff::SignedDuration;

use super::*;

fn verdict(chain: &[&Certificate], anchors: &[&Certificate]) -> Result<(), Distrust> {
    let [chain, anchors] = [chain, anchors].map(|list| Vec::from_iter(list.iter().copied().cloned()));
    let verdict = verify(&chain, &anchors, Usage::ServerAuth, now());
    assert_eq!(chains_to(&chain, &anchors), verdict != Err(Distrust::UnknownAuthority));
    verdict
}

/// A root with the first profile, and a leaf under it with the second.
fn pair(root: &Profile, leaf: &Profile) -> (Certificate, Certificate) {
    let ca = Holder::ca("root");
    let root = ca.self_signed(root);
    let leaf = Holder::leaf(Algorithm::Ed25519).signed(leaf, &ca, &root);
    (root, leaf)
}

#[test]
fn a_leaf_is_its_own_anchor_only_byte_for_byte() {
    let holder = Holder::leaf(Algorithm::EcdsaP256);
    let [leaf, reissued] =
        ["a", "b"].map(|host| holder.self_signed(&Profile { subject: Name::default(), ..server(&[host]) }));
    assert!(leaf.is_signed_by(&leaf) && reissued.is_signed_by(&leaf));
    assert_eq!(verdict(&[&leaf], &[&leaf]), Ok(()));
    assert_eq!(verdict(&[&reissued], &[&leaf]), Err(Distrust::UnknownAuthority));
    assert_eq!(verdict(&[], &[&leaf]), Err(Distrust::UnknownAuthority));
}

#[test]
fn an_anchor_counts_by_subject_and_key() {
    let (root, leaf) = pair(&authority("root"), &server(&["web"]));
    let namesake = Holder::ca("other").self_signed(&authority("root"));
    let reissued = Holder::ca("root").try_issue(&authority("root"), window(), None).unwrap();
    let renamed = Holder::ca("root").self_signed(&authority("renamed"));
    assert_eq!(verdict(&[&leaf], &[&namesake, &root]), Ok(()));
    assert_eq!(verdict(&[&leaf], &[&reissued]), Ok(()));
    assert_eq!(verdict(&[&leaf, &root], &[&namesake, &renamed]), Err(Distrust::UnknownAuthority));
}

#[test]
fn a_leaf_may_share_its_subject_with_its_ca() {
    let (root, leaf) = pair(&authority("web"), &server(&["web"]));
    assert_eq!(verdict(&[&leaf], &[&root]), Ok(()));
}

#[test]
fn dates_bind_the_anchor_too() {
    let (root, leaf) = pair(&authority("root"), &server(&["web"]));
    let second = SignedDuration::from_secs(1);
    let at = |time| verify(from_ref(&leaf), from_ref(&root), Usage::ServerAuth, time);
    assert_eq!([at(window().not_before), at(window().not_after)], [Ok(()), Ok(())]);
    assert_eq!(at(window().not_before - second), Err(Distrust::NotYetValid(leaf.clone())));
    assert_eq!(at(window().not_after + second), Err(Distrust::Expired(leaf.clone())));
    let ended = Validity { not_after: now() - second, ..window() };
    let expired = Holder::ca("root").try_issue(&authority("root"), ended, None).unwrap();
    assert_eq!(verdict(&[&leaf], &[&expired]), Err(Distrust::Expired(expired.clone())));
    assert_eq!(verdict(&[&leaf], &[&expired, &root]), Ok(()));
}

#[test]
fn extended_usages_nest_and_extra_certificates_do_no_harm() {
    let (ca, middle_ca) = (Holder::ca("root"), Holder::ca("middle"));
    let (root, stranger) = (ca.self_signed(&authority("root")), Holder::ca("x").self_signed(&authority("middle")));
    for (usage, is_allowed) in [(Usage::CrlSign, true), (Usage::Any, true), (Usage::ClientAuth, false)] {
        let middle = middle_ca.signed(&Profile { usages: [usage].into(), ..authority("middle") }, &ca, &root);
        let leaf = Holder::leaf(Algorithm::Ed25519).signed(&server(&["web"]), &middle_ca, &middle);
        let expected = if is_allowed { Ok(()) } else { Err(Distrust::WrongUsage(middle.clone())) };
        assert_eq!(verdict(&[&leaf, &stranger, &root, &middle, &leaf], &[&root]), expected);
        assert_eq!(verdict(&[&leaf], &[&middle]), expected);
        assert_eq!(verdict(&[&leaf], &[&root]), Err(Distrust::UnknownAuthority));
    }
    let (root, client) = pair(&authority("root"), &Profile::client(Name::common("me")));
    assert_eq!(verdict(&[&client], &[&root]), Err(Distrust::WrongUsage(client.clone())));
}

#[test]
fn only_a_ca_signs() {
    let (root, leaf) = pair(&Profile::server("root"), &server(&["web"]));
    assert!(leaf.is_signed_by(&root) && !root.can_sign());
    assert_eq!(verdict(&[&leaf], &[&root]), Err(Distrust::UnknownAuthority));
}

#[test]
fn name_constraints() {
    let constraints = NameConstraints {
        critical: true,
        permitted: vec![
            Subtree::Dns("games.svc".into()),
            Subtree::Uri(".example.com".into()),
            Subtree::Email("example.com".into()),
        ],
        excluded: vec![Subtree::Dns("admin.games.svc".into()), Subtree::ip_range("10.0.0.0/8").unwrap()],
    };
    let host = |text| AltName::host(text).unwrap();
    let cases = [
        (host("games.svc"), true),
        (AltName::Dns("Web.GAMES.svc".into()), true),
        (host("boardgames.svc"), false),
        (host("a.admin.games.svc"), false),
        (host("*.games.svc"), false),
        (host("10.0.0.1"), false),
        (host("203.0.113.7"), true),
        (AltName::Uri("spiffe://me@a.example.com:80/web".into()), true),
        (AltName::Uri("spiffe://example.com/a.example.com".into()), false),
        (AltName::Email("me@example.com".into()), true),
        (AltName::Email("me@example.org".into()), false),
    ];
    for (name, is_permitted) in cases {
        let constrained = Profile { constraints: Some(constraints.clone()), ..authority("root") };
        let (root, leaf) = pair(&constrained, &Profile { names: [name.clone()].into(), ..server(&[]) });
        let expected = if is_permitted { Ok(()) } else { Err(Distrust::Constrained(root.clone())) };
        assert_eq!(verdict(&[&leaf], &[&root]), expected, "{name}");
    }
}

#[test]
fn cas_that_all_sign_each_other_take_bounded_work() {
    let holders = Vec::from_iter((0..16).map(|index| Holder::ca(&index.to_string())));
    let roots = Vec::from_iter(holders.iter().map(|holder| holder.self_signed(&authority("same"))));
    let signed_by_all = |holder: &Holder| {
        Vec::from_iter(holders.iter().zip(&roots).map(|(ca, root)| holder.signed(&authority("same"), ca, root)))
    };
    let tangle = Vec::from_iter(holders.iter().flat_map(signed_by_all));
    assert!(!chains_to(&tangle, &[Holder::ca("x").self_signed(&authority("other"))]));
}
