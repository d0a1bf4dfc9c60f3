//! Copies of a CA that no longer match their source.

use super::audit::Audit;
use super::{called, listed, spread};
use crate::config::Bundle;
use crate::finding::{Code, Finding};
use crate::kube::{Endpoint, Kind, Object, Store};
use crate::pki::Certificate;
use crate::survey::{FileRole, PemField};

const CA_ENTRY: &str = FileRole::Authority.default_entry();

pub fn check(audit: &Audit) -> Vec<Finding> {
    let objects = &audit.survey.objects;
    let injected = objects.iter().filter(Object::is_live).filter_map(|object| of_injection(audit, object));
    let configured = audit.config.bundles.iter().filter_map(|bundle| of_configuration(audit, bundle));
    let secrets: Vec<_> = objects.of(Kind::Secret).collect();
    let beside = spread(&secrets, |secret| Vec::from_iter(ca_that_did_not_sign_leaf(audit, secret)));
    injected.chain(configured).chain(beside).collect()
}

fn of_injection<'a>(audit: &Audit<'_, 'a>, object: Object<'a>) -> Option<Finding> {
    let inventory = &audit.survey.inventory;
    let mut copies = Endpoint::all_of(object).filter_map(|endpoint| inventory.at(endpoint.bundle())).peekable();
    copies.peek()?;
    let source = inventory.value(&Store::secret(&audit.survey.injected_secret(&object)?), CA_ENTRY)?;
    copies.find_map(|copy| {
        stale(copy, source, "check that the CA injector is running, and that RBAC lets it update this object")
    })
}

fn of_configuration(audit: &Audit, bundle: &Bundle) -> Option<Finding> {
    let (inventory, namespace, from) =
        (&audit.survey.inventory, audit.survey.objects.default_namespace(), bundle.from.as_ref()?);
    let secret = Store::secret(&from.secret.as_ref()?.resolve(namespace));
    let source = inventory.value(&secret, from.key.as_deref().unwrap_or(CA_ENTRY))?;
    let copy = inventory.value(&bundle.to.resolve(namespace), bundle.key.as_deref().unwrap_or(CA_ENTRY))?;
    stale(copy, source, "render the install with certwire again, and apply it")
}

fn stale(copy: &PemField, source: &PemField, fix: &str) -> Option<Finding> {
    let mut lacking = source.certificates.iter().filter(|ca| !copy.certificates.contains(ca)).peekable();
    lacking.peek()?;
    let names = listed(lacking.map(called));
    let finding = Code::BundleStale.says(format!("the copy of a CA in {} differs from its source", copy.object));
    Some(
        finding
            .at(copy.place())
            .related(format!("the source is here, and has certificates that the copy lacks: {names}"), source.place())
            .fix(fix),
    )
}

/// `ca.crt` may be for other peers, unless it has the very name of the leaf's issuer.
fn ca_that_did_not_sign_leaf(audit: &Audit, secret: &Object) -> Option<Finding> {
    let field_at = |entry| audit.survey.inventory.value(&Store::secret(&secret.reference()), entry);
    let (copy, chain) = (field_at(CA_ENTRY)?, field_at(FileRole::Certificate.default_entry())?);
    let leaf = chain.certificates.first().filter(|leaf| !copy.certificates.contains(leaf))?;
    let signed = |ca: &Certificate| {
        leaf.authority_key_id().is_some_and(|id| ca.subject_key_id() == Some(id)) || leaf.is_signed_by(ca)
    };
    let mut cas_with_issuer_name =
        copy.certificates.iter().filter(|ca| ca.profile().subject == *leaf.issuer()).peekable();
    (cas_with_issuer_name.peek().is_some() && !cas_with_issuer_name.any(signed)).then(|| {
        let message =
            format!("{secret} has a CA called `{}`, but not the one that signed its certificate", leaf.issuer());
        let finding =
            Code::BundleStale.says(message).at(copy.place()).related("the certificate is here", chain.place());
        finding.fix("put the CA that signed the certificate into `ca.crt`")
    })
}
