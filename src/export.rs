//! The same pipeline, ending in files instead of a stream.

mod clear_keys;
mod manifests;

pub use self::manifests::{Manifest, Manifests, TimedHooks, manifests};
use crate::apply::{self, Rendered};
use crate::config::{EntryName, Reference};
use crate::context::{Context, Envelope};
use crate::finding::{Code, Result};
use crate::kube::{Kind, Store};
use crate::plan::{Export, Files, Plan};
use crate::yaml::Stream;
use crate::{Options, Outcome};

/// What `certwire export` is asked to write.
#[derive(Clone, Copy)]
pub enum Wanted<'w> {
    Secret(&'w Reference),
    Client(&'w str),
    Webhook(&'w Reference),
}

/// The files to export. Their names are valid entry names, and so cannot escape the target folder.
pub fn files(inputs: &[Stream], options: &Options, wanted: Wanted) -> Outcome<Vec<(EntryName, Vec<u8>)>> {
    crate::with_plan(Envelope::Stream, inputs, options, |cx, plan, findings| {
        findings.stop_at_errors()?;
        let source = find(cx, plan, wanted)?;
        let contents: Vec<_> = if let Found::Planned(files) = source { files.values().collect() } else { Vec::new() };
        let issued = apply::issue(cx, plan, &options.seeding, &contents, findings)?;
        let rendered = Rendered::new(plan, &issued);
        let files: Vec<_> = match &source {
            Found::Planned(files) => {
                files.iter().map(|(name, content)| (name.as_str(), rendered.bytes(content))).collect()
            }
            Found::Secret(store) => {
                rendered.entries(cx, plan, store).into_iter().map(|(name, entry)| (name, entry.bytes.into())).collect()
            }
        };
        let named = |(name, bytes): (&str, _)| {
            Ok((
                name.parse().map_err(|why: String| {
                    Code::BadInput.says(why).fix("rename the entry; Kubernetes would refuse that name too")
                })?,
                bytes,
            ))
        };
        files.into_iter().map(named).collect()
    })
}

enum Found<'p> {
    Secret(Store),
    Planned(&'p Files),
}

fn find<'p>(cx: &Context, plan: &'p Plan, wanted: Wanted) -> Result<Found<'p>> {
    let (export, typed) = match wanted {
        Wanted::Client(name) => (Export::Client(name.into()), name.to_owned()),
        Wanted::Webhook(service) => {
            (Export::Webhook(service.resolve(cx.namespace())), service.resolve(cx.namespace()).to_string())
        }
        Wanted::Secret(secret) => {
            let store = Store::secret(&secret.resolve(cx.namespace()));
            let planned = plan.stores.names().filter(|store| store.is_secret()).map(|store| store.name.clone());
            let mut secrets = cx.survey.objects.of(Kind::Secret).map(|secret| secret.reference()).chain(planned);
            if secrets.clone().any(|known| known == store.name) {
                return Ok(Found::Secret(store));
            }
            let finding = Code::BadCall.says(format!("{store} is neither in the manifests nor made by certwire"));
            return finding.suggest(&store.name.to_string(), secrets.by_ref().map(|name| name.to_string())).fail();
        }
    };
    plan.configured.files(&export).map(Found::Planned).ok_or_else(|| {
        let list = if matches!(export, Export::Client(_)) { "clients" } else { "apiServerWebhooks" };
        let candidates = plan.configured.exports().filter_map(|known| match (known, &export) {
            (Export::Client(name), Export::Client(_)) => Some(name.clone()),
            (Export::Webhook(service), Export::Webhook(_)) => Some(service.to_string()),
            _ => None,
        });
        let finding = Code::BadCall
            .says(format!("the configuration has no `{typed}` under `{list}`"))
            .fix("pass the configuration that has it, with `--config FILE`");
        Box::new(finding.suggest(&typed, candidates))
    })
}
