//! Issuers and ClusterIssuers: which can sign here, and which can go afterwards.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Request;
use crate::finding::Result;
use crate::kube::{Kind, Mentions, Object, Ref};
use crate::plan::{Context, Issuer, Plan, Source};
use crate::sources::{configured, signers};
use crate::yaml::Node;

pub enum Signing<'a> {
    Ready {
        issuer: Issuer,
        object: Option<Object<'a>>,
    },
    /// Its CA is a Certificate that has not been fulfilled yet.
    Waiting,
    /// Why it stays with cert-manager, and how to change that.
    Elsewhere(String, String),
}

pub fn how_to_map(issuer: &str) -> String {
    format!("to issue it here, add `issuers: {{{issuer}: default}}` to the configuration")
}

/// The key under which `issuers` lists this issuer.
fn mapping<'c>(cx: &Context<'c, '_>, name: &str, object: Option<Object>) -> Option<(&'c String, &'c String)> {
    cx.config
        .issuers
        .iter()
        .find(|(listed, _)| *listed == name || object.is_some_and(|object| object.is_or_was_called(listed)))
}

pub fn signing<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    request: &Request<'a>,
    unmade: &HashSet<Ref>,
) -> Result<Signing<'a>> {
    let reference = &request.order.spec.issuer_ref;
    let group = Some(reference.group.as_str()).filter(|group| !group.is_empty()).unwrap_or(Kind::Issuer.group());
    let kind = Kind::of(group, Some(reference.kind.as_str()).filter(|kind| !kind.is_empty()).unwrap_or("Issuer"));
    let objects = &cx.survey.objects;
    let object =
        objects.find(kind, &objects.resolve_in(&request.object, kind, request.object.namespace, &reference.name));
    let object = object.filter(|object| matches!(object.kind, Kind::Issuer | Kind::ClusterIssuer));
    if let Some((listed, authority)) = mapping(cx, &reference.name, object) {
        let issuer = configured::authority(cx, plan, authority, &format!("issuers.{listed}"))?;
        return Ok(Signing::Ready { issuer, object });
    }
    let elsewhere = |why: String| Ok(Signing::Elsewhere(why, how_to_map(&reference.name)));
    let Some(issuer) = object else {
        return elsewhere(format!("its issuer `{}` is not in the manifests", reference.name));
    };
    if cx.skips(&issuer) {
        return elsewhere(format!("{issuer} is skipped"));
    } else if issuer.spec().get("selfSigned").exists() {
        return Ok(Signing::Ready { issuer: Issuer::Itself, object });
    }
    let Some(secret) = ca_secret(&issuer) else { return elsewhere(format!("{issuer} is neither SelfSigned nor CA")) };
    if issuer.kind == Kind::ClusterIssuer {
        return elsewhere(format!("other installs use {issuer}"));
    }
    let secret = objects.resolve_in(&issuer, Kind::Secret, issuer.namespace, secret);
    if unmade.contains(&secret) {
        return Ok(Signing::Waiting);
    }
    match signers::in_secret(cx, plan, &secret)? {
        Some(issuer) => Ok(Signing::Ready { issuer, object }),
        None => elsewhere(format!("the CA of {issuer}, in Secret {secret}, is not one that certwire has")),
    }
}

fn ca_secret<'a>(issuer: &Object<'a>) -> Option<&'a str> {
    issuer.spec().at(&["ca", "secretName"]).str()
}

/// The names of the Secrets that unmapped CA ClusterIssuers sign with.
pub fn shared_ca_secrets<'a>(cx: &Context<'_, 'a>) -> HashMap<&'a str, Object<'a>> {
    let unmapped =
        cx.survey.objects.of(Kind::ClusterIssuer).filter(|issuer| mapping(cx, issuer.name, Some(*issuer)).is_none());
    unmapped.filter_map(|issuer| Some((ca_secret(&issuer)?, issuer))).collect()
}

/// Removes the issuers that signed, unless something that stays still names them.
pub fn remove_unnamed<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, signers: HashSet<Object<'a>>) {
    if signers.is_empty() {
        return;
    }
    let is_issuer = |object: &Object| matches!(object.kind, Kind::Issuer | Kind::ClusterIssuer);
    let staying: Vec<_> =
        cx.survey.objects.iter().filter(|object| !plan.removes(object) && !is_issuer(object)).collect();
    let names = || signers.iter().flat_map(|issuer| issuer.former_names().chain([issuer.name]));
    let mentions = Mentions::find(names(), staying.iter().copied());
    // An issuer is often named like the release, or an object beside it. Only a field that speaks of issuers counts then.
    let secrets = plan.stores.keys().map(|store| store.name.name.as_str());
    let namesakes: BTreeSet<_> = staying.iter().map(|object| object.name).chain(secrets).collect();
    let annotations = staying
        .iter()
        .flat_map(|object| object.node.at(&["metadata", "annotations"]).scalars().map(move |node| (*object, node)));
    let annotations: Vec<_> = annotations.filter(|(_, node)| node.key().is_some_and(speaks_of_issuers)).collect();

    let mut outcomes: Vec<_> = signers
        .iter()
        .map(|&issuer| {
            let user = issuer.former_names().chain([issuer.name]).find_map(|name| {
                let is_common = namesakes.range(name..).next().is_some_and(|other| other.starts_with(name));
                let counts = |(_, node): &&(Object, Node)| !is_common || is_about_issuers(*node, name);
                mentions.of(name).iter().find(counts).or(annotations.iter().find(|(_, node)| node.str() == Some(name)))
            });
            (issuer, user.map(|(object, _)| *object))
        })
        .collect();
    outcomes.sort_by_key(|(issuer, _)| issuer.node);
    for (issuer, user) in outcomes {
        let named = user.map(|user| format!("{user} names it"));
        match named.or_else(|| orderer(cx, issuer).map(|operator| format!("{operator} may order certificates from it")))
        {
            Some(why) => plan.leave(
                issuer.place(),
                format!("{issuer} stays, since {why}"),
                "it needs cert-manager in the cluster",
            ),
            None if cx.skips(&issuer) => {}
            None => plan.remove(issuer, Source::CertManager),
        }
    }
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
    text.to_lowercase().contains("issuer")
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
