//! Certificates that cert-manager's own webhook will not admit.

use jiff::SignedDuration;

use super::audit::Audit;
use crate::finding::{Code, Finding};
use crate::kube::{Kind, Object};
use crate::yaml::Node;

/// RFC 5280's `ub-common-name`.
const LONGEST_COMMON_NAME: usize = 64;
const USUAL_DURATION: SignedDuration = SignedDuration::from_hours(90 * 24);
const SHORTEST_DURATION: SignedDuration = SignedDuration::from_hours(1);
const SHORTEST_NOTICE: SignedDuration = SignedDuration::from_mins(5);
const IDENTITIES: [&str; 8] =
    ["commonName", "dnsNames", "ipAddresses", "uris", "emailAddresses", "otherNames", "subject", "literalSubject"];

/// The field at fault, why, and the fix.
type Fault<'a> = (Node<'a>, String, &'static str);

pub fn check(audit: &Audit) -> Vec<Finding> {
    // One that is in a cluster was admitted.
    let orders =
        audit.survey.objects.of(Kind::Certificate).filter(|it| !it.is_live() && !it.is_marked(Object::REPLACED));
    let faults = orders.flat_map(|order| {
        let faults = [of_names, of_times, of_key].into_iter().filter_map(move |rule| rule(order.spec()));
        faults.map(move |(node, why, fix)| {
            let finding = Code::CertificateRefused.says(format!("cert-manager will refuse {order}: {why}"));
            finding.at(order.place_of(node)).fix(fix)
        })
    });
    faults.collect()
}

fn is_set(field: Node) -> bool {
    field.scalars().any(|value| value.str() != Some(""))
}

fn of_names(spec: Node<'_>) -> Option<Fault<'_>> {
    let (common_name, literal) = (spec.get("commonName"), spec.get("literalSubject"));
    let length = common_name.str().map_or(0, str::len);
    if length > LONGEST_COMMON_NAME {
        let why = format!("its `commonName` has {length} bytes, and the limit is {LONGEST_COMMON_NAME}");
        Some((common_name, why, "shorten `commonName` or leave it out: TLS clients check only `dnsNames`"))
    } else if is_set(literal) && (is_set(common_name) || is_set(spec.get("subject"))) {
        Some((literal, "it has `literalSubject` beside `subject` or `commonName`".into(), "keep one of them"))
    } else if spec.get("isCA").bool() != Some(true) && !IDENTITIES.iter().any(|field| is_set(spec.get(field))) {
        Some((spec, "it asks for no name and no subject".into(), "add `dnsNames` or a `commonName`"))
    } else {
        None
    }
}

fn of_times(spec: Node<'_>) -> Option<Fault<'_>> {
    let fields @ [duration, notice] = ["duration", "renewBefore"].map(|field| spec.get(field));
    let is_in_days =
        |field: &Node| field.str().and_then(|it| it.strip_suffix('d')).is_some_and(|it| it.parse::<u32>().is_ok());
    if let Some(field) = fields.into_iter().find(is_in_days) {
        return Some((
            field,
            "a duration cannot use the unit `d`".into(),
            "write the duration in hours, as in `2160h`",
        ));
    }
    let read = |field: Node| field.str()?.parse::<SignedDuration>().ok();
    let life = if duration.is_null() { USUAL_DURATION } else { read(duration)? };
    if life < SHORTEST_DURATION {
        return Some((duration, "its `duration` is less than an hour".into(), "set `duration` to `1h` or more"));
    }
    if is_set(notice) && is_set(spec.get("renewBeforePercentage")) {
        return Some((notice, "it has both `renewBefore` and `renewBeforePercentage`".into(), "keep one of them"));
    }
    let why = "`renewBefore` must be at least 5 minutes, and less than `duration`";
    (!(SHORTEST_NOTICE..life).contains(&read(notice)?))
        .then(|| (notice, why.into(), "correct `renewBefore`, or leave it out"))
}

fn of_key(spec: Node<'_>) -> Option<Fault<'_>> {
    let size = spec.at(&["privateKey", "size"]);
    let bits = size.int().filter(|bits| *bits != 0)?;
    let fix = match spec.at(&["privateKey", "algorithm"]).str().unwrap_or("RSA") {
        "RSA" if !(2048..=8192).contains(&bits) => "set `privateKey.size` to 2048, 4096 or 8192 for RSA",
        "ECDSA" if ![256, 384, 521].contains(&bits) => "set `privateKey.size` to 256, 384 or 521 for ECDSA",
        _ => return None,
    };
    Some((size, format!("its key algorithm does not allow a size of {bits} bits"), fix))
}
