//! Which issuers can go once their Certificates have.

use std::collections::{BTreeSet, HashSet};

use super::issuers::ca_secret;
use crate::context::Context;
use crate::finding::{Code, Finding, Named, Reason};
use crate::kube::{Kind, Mentions, Object};
use crate::plan::{Plan, Source};
use crate::sight::Presence;
use crate::vocabulary::Topic;
use crate::yaml::Node;

/// Removes the issuers that signed, unless something that stays still names them or may order from them.
pub fn remove_unnamed<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, signers: HashSet<Object<'a>>) {
    if signers.is_empty() {
        return;
    }
    let is_issuer = |object: &Object| matches!(object.kind, Kind::Issuer | Kind::ClusterIssuer);
    let staying: Vec<_> =
        cx.survey.objects.iter().filter(|object| !plan.objects.removes(object) && !is_issuer(object)).collect();
    let names = || signers.iter().flat_map(|issuer| issuer.former_names().chain([issuer.name]));
    let mentions = Mentions::find(names(), staying.iter().copied());
    // An issuer is often named like the release, or an object beside it. Only a field that speaks of issuers counts then.
    let secrets = plan.stores.names().map(|store| store.name.name.as_str());
    let namesakes: BTreeSet<_> = staying.iter().map(|object| object.name).chain(secrets).collect();
    let annotations = staying
        .iter()
        .flat_map(|object| object.node.at(&["metadata", "annotations"]).scalars().map(move |node| (*object, node)));
    let dropped: HashSet<_> = plan.objects.dropped_annotations().copied().collect();
    let annotations: Vec<_> =
        annotations.filter(|(_, node)| node.key().is_some_and(speaks_of_issuers) && !dropped.contains(node)).collect();

    let mut outcomes: Vec<_> = signers
        .iter()
        .map(|&issuer| {
            let user = issuer.former_names().chain([issuer.name]).find_map(|name| {
                let is_common = namesakes.range(name..).next().is_some_and(|other| other.starts_with(name));
                let counts = |(_, node): &&(Object, Node)| {
                    !dropped.contains(node) && (!is_common || is_about_issuers(*node, name))
                };
                mentions.of(name).iter().find(counts).or(annotations.iter().find(|(_, node)| node.str() == Some(name)))
            });
            (issuer, user.map(|(object, _)| *object))
        })
        .collect();
    outcomes.sort_by_key(|(issuer, _)| issuer.node);
    let is_installed = cx.cert_manager() == Presence::Installed;
    for (issuer, user) in outcomes {
        let is_ca = ca_secret(&issuer).is_some();
        let named = user.map(|user| Reason::IssuerNamed(Named::of(user)));
        let ordered = || orderer(cx, issuer).map(|operator| Reason::IssuerInUse(Named::of(operator)));
        let open = || (is_ca && is_installed).then(|| Reason::IssuerInUse(Named::of("anyone in its namespace")));
        match named.or_else(ordered).or_else(open) {
            Some(reason) => plan.leave(issuer.place(), format!("certwire keeps {issuer}"), &reason),
            None if cx.skips(&issuer) => {}
            None => {
                plan.findings.extend(is_ca.then(|| removed(issuer)));
                plan.objects.remove(issuer, Source::CertManager);
            }
        }
    }
}

fn removed(issuer: Object) -> Finding {
    let message = format!("certwire removes {issuer}, so a Certificate outside these manifests can no longer use it");
    let fix = "if you have one, pass `--disable cert-manager`. certwire also keeps the Issuer if it sees \
               cert-manager in the cluster:\n\
               pass `--from-cluster`, or `--live` with a dump that has cert-manager's CRDs. Under Helm, certwire \
               reads the cluster itself";
    Code::IssuerRemoved.says(message).at(issuer.place()).fix(fix)
}

/// An operator that creates Certificates and no Issuers may have the name of the chart's CA in its code.
fn orderer<'a>(cx: &Context<'_, 'a>, issuer: Object<'a>) -> Option<Object<'a>> {
    ca_secret(&issuer)?;
    let operator = cx.survey.workloads.iter().find(|workload| {
        let may_create = |kind| cx.survey.rbac.may_create(&workload.account, kind, issuer.namespace);
        may_create(Kind::Certificate) && !may_create(Kind::Issuer)
    });
    operator.map(|workload| workload.object)
}

fn speaks_of_issuers(text: &str) -> bool {
    Topic::Issuer.occurs_in(text)
}

/// Whether the field, variable, flag or line that holds `name` speaks of issuers.
fn is_about_issuers(node: Node, name: &str) -> bool {
    let parent = node.parent();
    let variable = parent.get("name").str().filter(|_| node.key() == Some("value"));
    let flag_before =
        parent.items().take_while(|item| *item != node).last().and_then(Node::str).filter(|flag| !flag.contains('='));
    let text = node.str().unwrap_or_default();
    let lines: Vec<_> = text.lines().collect();
    let near = |index: usize| {
        lines[index.saturating_sub(3)..=index].iter().any(|line| speaks_of_issuers(&line.replace(name, "")))
    };
    [node.key(), parent.key(), variable, flag_before].into_iter().flatten().any(speaks_of_issuers)
        || (0..lines.len()).any(|index| lines[index].contains(name) && near(index))
}
