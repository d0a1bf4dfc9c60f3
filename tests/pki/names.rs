use super::*;

#[test]
fn literal_subjects() {
    let cases = [
        ("CN=web,O=a,O=b,C=DE", "CN=web,O=a,O=b,C=DE"),
        (" cn = web , OU=x+OU=y ; dc=example", "CN=web,OU=x+OU=y,DC=example"),
        (r"O=Example\, Inc.,CN=a\\,L=K\c3\b6ln", r"O=Example\, Inc.,CN=a\\,L=Köln"),
        (r"CN=end\  ,UID=7,ST=a=b,STREET=x,SERIALNUMBER=1", r"CN=end\ ,UID=7,ST=a=b,STREET=x,SERIALNUMBER=1"),
        ("2.5.4.3=#0c0161", "CN=a"),
        ("", ""),
    ];
    for (text, shown) in cases {
        assert_eq!(text.parse::<Name>().unwrap().to_string(), shown);
    }
    for text in ["web", "CN=a,", "NOPE=a", r"CN=a\", r"CN=\ff", "CN=#0c", "CN=a,,O=b"] {
        assert!(text.parse::<Name>().is_err(), "{text}");
    }
}

#[test]
fn subjects_from_parts() {
    use Attribute::*;
    let name = Name::new(&[(Organization, "b"), (Organization, "a_*"), (Locality, ""), (CommonName, "me")]).unwrap();
    assert_eq!(Ok(&name), "CN=me,O=a_*,O=b".parse().as_ref());
    assert_eq!(name.common_name().as_deref(), Some("me"));
    assert!(Name::new(&[(CommonName, &"x".repeat(65))]).is_err());
    assert_eq!(Name::common(&format!("x{}", "é".repeat(40))).common_name(), Some(format!("x{}", "é".repeat(31))));
    assert!(Name::common("").is_empty());
}

#[test]
fn typed_hosts() {
    for (text, shown) in [("Web.Example.com", "web.example.com"), ("*.a.b", "*.a.b"), ("::ffff:10.0.0.1", "10.0.0.1")] {
        assert_eq!(AltName::host(text).unwrap().to_string(), shown);
    }
    let long = "x".repeat(64);
    for text in ["", "*", "a.*.b", "a..b", "a.b.", "a_b", "-a", "a-", "a b", "a:443", "köln.de", "10.0.0.256", &long] {
        assert!(AltName::host(text).is_err(), "{text}");
    }
}

#[test]
fn hosts_are_matched_as_go_does() {
    let mut profile = server(&["*.games.svc", "10.0.0.1", "::1"]);
    profile.names.extend(["Web_1.lobby.svc", "dotted.svc.", "10.0.0.2"].map(|name| AltName::Dns(name.into())));
    let certificate = Holder::ca("a").self_signed(&profile);
    for host in ["a.games.svc", "A.GAMES.svc.", "web_1.lobby.svc", "dotted.svc.", "10.0.0.1", "[::1]"] {
        assert!(certificate.covers(host), "{host}");
    }
    for host in ["web", "games.svc", "a.b.games.svc", ".games.svc", "dotted.svc", "10.0.0.2", ""] {
        assert!(!certificate.covers(host), "{host}");
    }
}

#[test]
fn words_for_usages_and_algorithms() {
    assert_eq!("s/mime".parse(), Ok(Usage::EmailProtection));
    assert_eq!("signing".parse::<Usage>().unwrap().to_string(), "digital signature");
    assert!("server".parse::<Usage>().unwrap_err().to_string().contains("server auth"));
    assert_eq!(serde_json::from_value::<Algorithm>("rsa-2048".into()).unwrap(), Algorithm::Rsa2048);
    assert!("rsa".parse::<Algorithm>().unwrap_err().to_string().contains("ecdsa-p256"));
}

#[test]
fn pem_has_no_separator_at_the_end() {
    assert_eq!(pem("X", &[0; 49], r"\n"), format!(r"-----BEGIN X-----\n{}\nAA==\n-----END X-----", "A".repeat(64)));
}
