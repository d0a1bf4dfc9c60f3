//! Takes the dump that a render needs, in at most two rounds of kubectl, and a third during a move.

use std::collections::HashSet;

use super::pods::is_moving;
use super::{Cluster, Interest, Release, is_forbidden};
use crate::config::Feature;
use crate::finding::{Code, Finding, ObjectName, Result, Severity};
use crate::hosts::program::side_by_side;
use crate::kube::{self, Object, Store};
use crate::survey::Survey;
use crate::{Options, Presence, Stream};

/// What findings call the dump.
pub const DUMP: Option<&str> = Some("<cluster>");
/// kubectl prints nothing where no object exists, and a dump without any text is refused.
const NOTHING_YET: &str = "{apiVersion: v1, kind: List, items: []}\n";
const BINDINGS: [&str; 2] = ["clusterrolebindings", "rolebindings"];
/// The resources that hold a caBundle.
pub const ENDPOINTS: [&str; 4] =
    ["crds", "validatingwebhookconfigurations", "mutatingwebhookconfigurations", "apiservices"];

pub struct Look {
    /// Whatever it lacks of the install does not exist.
    pub dump: String,
    /// Unknown if the manifests have no Certificate.
    pub cert_manager: Presence,
    /// What could not be found out.
    pub findings: Vec<Finding>,
    pub interest: Interest,
    pub(super) has_neighbours: bool,
}

impl Look {
    /// Reads too what certwire wrote in an earlier deploy, and this one would no longer touch.
    pub fn add_earlier_output(&mut self, cluster: &Cluster, output: &Stream, namespace: &str) -> Result<()> {
        let asked: HashSet<_> = self.interest.objects.iter().chain(&self.interest.precautions).collect();
        let is_marked =
            |object: &Object| [Object::HASH, Object::ORIGINAL_NAME].iter().any(|it| object.annotation(it).exists());
        let earlier = Survey::new(kube::read(output.roots())?, Some(namespace));
        let marked = earlier.objects.iter().filter(is_marked);
        let users = marked
            .clone()
            .filter_map(|it| Store::of(&it))
            .flat_map(|store| Vec::from_iter(earlier.workloads.users(&store)));
        let names = marked.chain(users.map(|user| user.object)).map(|object| object.full_name());
        self.dump += &cluster.get_with(&[], &Vec::from_iter(names.filter(|name| !asked.contains(name))))?;
        Ok(())
    }
}

/// Reads what the transform of `input` may depend on, and `also`. `options` has no dump yet.
pub fn look(
    cluster: &Cluster,
    input: &Stream,
    options: &Options,
    release: Option<&Release>,
    also: &[ObjectName],
) -> Result<Look> {
    look_at_all(cluster, std::slice::from_ref(input), options, release, also)
}

/// The same for manifests in several files.
pub fn look_at_all(
    cluster: &Cluster,
    inputs: &[Stream],
    options: &Options,
    release: Option<&Release>,
    also: &[ObjectName],
) -> Result<Look> {
    let interest = Interest::of_all(inputs, options);
    let discovers = interest.has_certificates;
    let (cert_manager, first) = side_by_side(
        || if discovers { cluster.cert_manager() } else { Ok(Presence::Unknown) },
        || cluster.get_with(&[&interest.objects, also].concat(), &interest.precautions),
    );
    let (mut dump, cert_manager) = (NOTHING_YET.to_owned() + &first?, cert_manager?);

    let (follow_up, lists_endpoints) = {
        let stream = kube::parse(&dump, DUMP)?;
        let live = Survey::new(kube::read(stream.roots())?, options.config.namespace());
        (interest.follow_up(&live, release), begins_a_takeover(&interest, &live, options, cert_manager))
    };
    // Under a deployer no running role is renamed, so nothing is lost if the bindings may not be listed.
    let has_deployer = options.sight.deployer.is_some();
    let vanishing_role = follow_up.vanishing_role.filter(|_| !has_deployer);
    let lists_bindings = vanishing_role.is_some() || has_deployer && follow_up.has_new_role;
    let list_if = |is_due, kinds| cluster.list(if is_due { kinds } else { &[] }, None);
    let (secrets, (bindings, endpoints)) = side_by_side(
        || cluster.get_with(&follow_up.secrets, &follow_up.former),
        || {
            side_by_side(
                || list_if(lists_bindings, &BINDINGS[..]),
                || cluster.list_allowed(if lists_endpoints { &ENDPOINTS } else { &[] }, None),
            )
        },
    );
    let endpoints = endpoints?;
    dump.extend([secrets?, endpoints.dump]);
    let mut findings = Vec::from_iter(endpoints.forbidden.first().map(unknown_askers));
    match (bindings, vanishing_role) {
        (Err(denial), Some(role)) if is_forbidden(&denial) => findings.push(unknown_binders(&role, &denial)),
        (Err(denial), None) if is_forbidden(&denial) => {}
        (bindings, _) => dump += &bindings?,
    }
    let mut look = Look { dump, cert_manager, findings, interest, has_neighbours: false };
    if !look.interest.stores.is_empty() && is_moving(inputs, options, &look)? {
        look.add_neighbours(cluster)?;
    }
    Ok(look)
}

/// Whether this deploy may remove a Certificate whose Secret is not certwire's yet.
fn begins_a_takeover(interest: &Interest, live: &Survey, options: &Options, cert_manager: Presence) -> bool {
    let is_certwires = |store: &Store| {
        let mut certificates = live.inventory.pem_fields_in(store).flat_map(|(_, value)| &value.certificates);
        certificates.any(|certificate| certificate.mark().is_some())
    };
    let may_take_over = cert_manager != Presence::Installed
        || options.config.names(Feature::CertManager)
        || interest.fulfilled().any(is_certwires);
    may_take_over && !interest.fulfilled().all(is_certwires)
}

fn unknown_askers(denial: &Finding) -> Finding {
    let message = format!(
        "certwire cannot check whether cert-manager injects the CA of these Certificates into a CRD or webhook outside the manifests: {}",
        denial.message
    );
    let fix = "if one does, keep the Certificates with `--disable cert-manager`";
    Code::ClusterUnreadable.says(message).fix(fix).severity(Severity::Warning)
}

fn unknown_binders(role: &ObjectName, denial: &Finding) -> Finding {
    let message =
        format!("certwire renames {role}, and cannot check whether other bindings refer to it: {}", denial.message);
    let fix = "keep the names with `--disable rbac`, or pass `--allow binding-orphaned` if no other binding does";
    Code::BindingOrphaned.says(message).fix(fix)
}
