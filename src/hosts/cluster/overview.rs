//! Lists a namespace or a whole cluster, for `status` and `check`.

use std::collections::BTreeSet;
use std::fmt;

use super::Cluster;
use crate::finding::{Code, Finding, Result, Severity};
use crate::hosts::program::side_by_side;

/// Where certificates lie, and what serves and trusts them.
const TLS_KINDS: &str = "validatingwebhookconfigurations,mutatingwebhookconfigurations,apiservices,crds,services,\
                         deployments,statefulsets,daemonsets,pods,secrets,configmaps";
/// Who may write them. A cluster may lack those that are given with their group.
const OWNER_KINDS: &str = "serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,\
                           certificates.cert-manager.io,clusterserviceversions.operators.coreos.com,\
                           operatorgroups.operators.coreos.com";

pub enum Scope {
    Namespace(String),
    AllNamespaces,
}

pub struct Overview {
    pub dump: String,
    /// The resources that the user may not list.
    pub unseen: Vec<String>,
    pub scope: Scope,
}

impl Cluster {
    /// Without Secrets there is no certificate to show.
    pub fn overview(&self, scope: Scope) -> Result<Overview> {
        let (overview, denials) = self.list_in(TLS_KINDS, scope)?;
        denials.into_iter().find(|denial| resource_in(denial) == "secrets").map_or(Ok(overview), Finding::fail)
    }

    /// Goes on with whatever may be listed, unless that is nothing that a namespace holds.
    pub fn overview_with_owners(&self, scope: Scope) -> Result<Overview> {
        let (overview, denials) = self.list_in(&format!("{TLS_KINDS},{OWNER_KINDS}"), scope)?;
        let is_unseen = |resource: &&str| overview.unseen.iter().any(|unseen| unseen == resource);
        let is_blind = ["secrets", "services", "deployments", "validatingwebhookconfigurations"].iter().all(is_unseen);
        denials.into_iter().next_back().filter(|_| is_blind).map_or(Ok(overview), Finding::fail)
    }

    fn list_in(&self, kinds: &str, scope: Scope) -> Result<(Overview, Vec<Finding>)> {
        let namespace = if let Scope::Namespace(namespace) = &scope { Some(namespace.as_str()) } else { None };
        let (custom, built_in): (Vec<_>, Vec<_>) = kinds.split(',').partition(|kind| kind.contains('.'));
        let (custom, listing) =
            side_by_side(|| self.list_custom(&custom, namespace), || self.list_allowed(&built_in, namespace));
        let (mut listing, custom) = (listing?, custom?);
        listing.dump += &custom.dump;
        listing.forbidden.splice(..0, custom.forbidden);
        for fix in listing.forbidden.iter_mut().filter_map(|it| it.fix.as_mut()).filter(|_| namespace.is_none()) {
            fix.push_str(".\nWith rights to one namespace, pass `--namespace NAME`");
        }
        let unseen = BTreeSet::from_iter(listing.forbidden.iter().map(resource_in));
        let unseen = unseen.into_iter().map(Into::into).collect();
        Ok((Overview { dump: listing.dump, unseen, scope }, listing.forbidden))
    }
}

impl Overview {
    /// One warning for all that could not be seen.
    pub fn blind_spots(&self) -> Option<Finding> {
        let message =
            format!("certwire may not list these resources, and goes on without them: {}", self.unseen.join(", "));
        let finding = Code::ClusterUnreadable
            .says(message)
            .fix("for a complete result, ask for the RBAC permission to list them");
        (!self.unseen.is_empty()).then(|| finding.severity(Severity::Warning))
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Namespace(namespace) => write!(f, "the namespace {namespace}"),
            Self::AllNamespaces => f.write_str("all namespaces"),
        }
    }
}

/// The API server says `User "a" cannot list resource "pods" in API group ""`.
fn resource_in(denial: &Finding) -> &str {
    let named = denial.message.split_once("resource \"").and_then(|(_, rest)| rest.split('"').next());
    named.unwrap_or(&denial.message)
}
