//! A deploy without the install's configuration would delete or change what that asked for.

use crate::context::Context;
use crate::finding::{Code, Finding, Result};
use crate::kube::{self, Kind, Object, Store};
use crate::pki::{Certificate, Identity, Profile};
use crate::plan::Plan;
use crate::survey::Survey;

/// On each Secret that was written under a configuration.
pub const CONFIGURED: &str = "certwire.dev/configured";

pub fn refuse_to_forget_configuration(cx: &Context, plan: &Plan) -> Result<Option<Finding>> {
    if cx.config.is_given {
        return Ok(None);
    }
    let stored = cx.sight.last_revision.as_ref().map(|revision| kube::read(revision.roots())).transpose()?;
    let stored = Survey::new(stored.unwrap_or_default(), Some(cx.namespace()));
    let rendered = |secret: &Object| cx.survey.objects.find(Kind::Secret, &secret.reference());
    // In a second pass the stream has the stamp, and with it what the configuration asked for.
    let loses_stamp = |secret: &Object| {
        secret.is_marked(CONFIGURED) && !rendered(secret).is_some_and(|own| own.is_marked(CONFIGURED))
    };
    // 0.1 wrote no stamp.
    let loses_certificate = |secret: &Object| {
        let store = Store::secret(&secret.reference());
        let mut held = stored.inventory.pem_fields_in(&store).flat_map(|(_, value)| &value.certificates);
        rendered(secret).is_none() && !plan.stores.contains(&store) && held.any(is_from_a_configuration)
    };
    let written = plan.stores.names().filter(|store| store.is_secret());
    // Without `adopt`, the certificate in the manifests would come back. An upgrade may never apply a hook.
    let overwritten =
        cx.survey.objects.of(Kind::Secret).filter(|secret| !secret.is_helm_hook()).map(|secret| secret.reference());
    let running = written.map(|store| store.name.clone()).chain(overwritten);
    let running = running.filter_map(|secret| cx.live?.objects.find(Kind::Secret, &secret));
    let witness = running.chain(stored.objects.of(Kind::Secret)).find(loses_stamp);
    Ok(witness.or_else(|| stored.objects.of(Kind::Secret).find(loses_certificate)).map(|secret| {
        let message = format!("{secret} was deployed with a certwire configuration, and this deploy has none");
        let fix = "pass the configuration with `--config FILE` or CERTWIRE_CONFIG.\n\
                   To deploy without what it added, pass `--allow config-missing`";
        Code::ConfigMissing.says(message).fix(fix)
    }))
}

/// Whether certwire made it for one of `clients`, or under one of `authorities`, whose name is in the CA's.
fn is_from_a_configuration(certificate: &Certificate) -> bool {
    let Some(mark) = certificate.mark() else { return false };
    let profile = certificate.profile();
    let is_client = profile.names.is_empty() && profile.usages == Profile::client(profile.subject.clone()).usages;
    let issuer = certificate.issuer().common_name().unwrap_or_default();
    is_client || issuer.split(' ').any(|name| mark.issuer == Some(Identity::authority(name)))
}
