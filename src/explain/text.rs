//! The explanation for a terminal.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use textwrap::WordSplitter;

use super::certificates::CertificateView;
use super::routes::{BackendView, RouteView};
use super::{Explanation, Live};
use crate::finding::{Finding, ReasonId, Repeated, Severity, grouped, printable};
use crate::plan::MoveStep;

const WIDTH: usize = 80;
/// More webhooks than this in one configuration are only counted.
const MOST_WEBHOOKS: usize = 3;
const LABEL_WIDTH: usize = 11;

/// Text that is wrapped, and in which nothing from the manifests can steer the terminal.
#[derive(Default)]
pub(super) struct Page(pub String);

impl Page {
    fn heading(&mut self, text: &str) {
        let (gap, bold) = (if self.0.is_empty() { "" } else { "\n" }, Style::new().bold());
        self.0 += &format!("{gap}{bold}");
        self.wrap("", "    ", text);
        self.0.insert_str(self.0.len() - 1, &format!("{bold:#}"));
    }

    fn item(&mut self, text: &str) {
        self.wrap("  ", "      ", text);
    }

    /// Leaves out a field that has no value.
    pub fn field(&mut self, label: &str, value: &str) {
        if !value.is_empty() {
            self.wrap(&format!("  {label:LABEL_WIDTH$}"), &" ".repeat(LABEL_WIDTH + 2), value);
        }
    }

    /// Names stay whole, so that they can be copied.
    fn wrap(&mut self, first: &str, others: &str, text: &str) {
        let options = textwrap::Options::new(WIDTH).break_words(false).word_splitter(WordSplitter::NoHyphenation);
        self.0 += &textwrap::fill(&printable(text), options.initial_indent(first).subsequent_indent(others));
        self.0.push('\n');
    }
}

pub(super) fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| item.as_ref().to_owned()).collect::<Vec<_>>().join(", ")
}

impl Explanation {
    /// With ANSI styles, which the caller strips where they are not wanted. Of the findings it shows the notes.
    pub fn text(&self, findings: &[Finding]) -> String {
        let mut page = Page::default();
        self.routes.iter().for_each(|route| self.write_route(&mut page, route));
        self.write_other_certificates(&mut page);
        self.write_names(&mut page);
        let notes = grouped(findings.iter().filter(|finding| finding.severity == Severity::Info));
        for (index, Repeated { finding: note, places }) in notes.into_iter().enumerate() {
            if index == 0 {
                page.heading("Notes");
            }
            let objects = places.iter().flat_map(|place| &place.object).map(ToString::to_string);
            let unnamed = list(objects.filter(|name| !note.message.contains(name)).collect::<BTreeSet<_>>());
            let id = tag(note.reason);
            page.item(&format!("{unnamed}{}{}{id}", if unnamed.is_empty() { "" } else { ": " }, note.message));
            note.fix.iter().for_each(|fix| page.wrap("      help: ", "            ", &fix.replace('\n', " ")));
        }
        self.live.iter().for_each(|live| write_live(&mut page, live));
        if page.0.is_empty() {
            page.heading("Nothing to do: these manifests need no certificate and no new name.");
        }
        page.0
    }

    fn write_route(&self, page: &mut Page, route: &RouteView) {
        let port = route.port.map(|port| format!(":{port}")).unwrap_or_default();
        page.heading(&format!("{}{port} ({})", route.host, route.status));
        page.field("why", &format!("{}{}", route.why, tag(route.reason)));
        let mut callers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for endpoint in &route.endpoints {
            callers.entry((&endpoint.object, endpoint.bundle)).or_default().extend(&endpoint.webhook);
        }
        for ((object, bundle), webhooks) in callers {
            let webhooks = match webhooks.len() {
                0 => String::new(),
                1..=MOST_WEBHOOKS => format!(" ({})", list(webhooks)),
                many => format!(" ({many} webhooks)"),
            };
            page.field("caller", &format!("{object}{webhooks} {bundle}"));
        }
        page.field("Service", route.service.as_deref().unwrap_or_default());
        route.backends.iter().for_each(|backend| write_backend(page, backend));
        for certificate in route.certificates.iter().filter_map(|id| self.certificates.get(id)) {
            if route.backends.is_empty() {
                page.field("key in", &list(&certificate.key_in));
            }
            write_certificate(page, certificate);
        }
    }

    /// What is issued and not shown with a route. A CA is shown by itself only if it is written somewhere new.
    fn write_other_certificates(&self, page: &mut Page) {
        let shown: BTreeSet<_> = self.routes.iter().flat_map(|route| &route.certificates).collect();
        let all = self.certificates.sorted();
        let with_keys: BTreeSet<_> = all.iter().flat_map(|certificate| &certificate.key_in).collect();
        for certificate in all.iter().filter(|certificate| !shown.contains(&certificate.id)) {
            let is_published = certificate.copies_in.iter().any(|store| !with_keys.contains(store));
            let is_issued = certificate.source.is_some() && (!certificate.is_ca || !certificate.key_in.is_empty());
            if is_issued || is_published {
                let kind = if certificate.is_ca { "CA" } else { "Certificate" };
                page.heading(&format!("{kind} {}", certificate.title()));
                page.field("why", certificate.purpose());
                page.field("key in", &list(&certificate.key_in));
                page.field("copies in", &list(&certificate.copies_in));
                page.field("used by", &list(&certificate.used_by));
                write_certificate(page, certificate);
            }
        }
    }

    fn write_names(&self, page: &mut Page) {
        if !self.renames.is_empty() {
            page.heading("Renamed, so that installs do not share them");
        }
        for rename in &self.renames {
            let namespace = rename.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
            let warning =
                if rename.keep_old { " (the old name may be one of Kubernetes' own, which must stay)" } else { "" };
            page.item(&format!("{}/{namespace}{} -> {}{warning}", rename.kind, rename.from, rename.to));
        }
        if !self.removals.is_empty() {
            page.heading("Removed, since certwire does their work");
        }
        self.removals.iter().for_each(|removal| page.item(&format!("{} ({})", removal.object, removal.source)));
        if !self.shared_names.is_empty() {
            page.heading("Cluster-wide names that two installs would still share");
        }
        for names in self.shared_names.chunk_by(|one, other| one.kind == other.kind) {
            page.item(&format!("{}: {}", names[0].kind, list(names.iter().map(|shared| &shared.name))));
        }
        if !self.shared_names.is_empty() {
            page.wrap("  help: ", "        ", SHARED_NAMES_HELP);
        }
    }
}

const SHARED_NAMES_HELP: &str = "`--enable all-roles,webhook-names` renames roles, bindings and webhook \
                                 configurations, unless a note says otherwise. Other kinds keep their names. Under \
                                 Helm and `certwire apply` you need no flag: certwire reads the cluster, and renames \
                                 or lists whatever collides.";

fn tag(reason: Option<ReasonId>) -> String {
    reason.map(|id| format!(" [{id}]")).unwrap_or_default()
}

fn write_backend(page: &mut Page, backend: &BackendView) {
    page.field("served by", &format!("{}, container {}", backend.workload, backend.containers.join(" or ")));
    page.field("key in", backend.secret.as_deref().unwrap_or_default());
    let mounts =
        backend.mounts.iter().map(|mount| format!("{}{}", mount.path, if mount.is_new { " (new)" } else { "" }));
    page.field("mounted at", &list(mounts));
}

fn write_certificate(page: &mut Page, certificate: &CertificateView) {
    page.field("names", &list(&certificate.names));
    let is_self_signed = certificate.issuer_id.is_none() && certificate.issuer == certificate.subject;
    page.field("signed by", if is_self_signed { "itself" } else { &certificate.issuer });
    page.field("expires", &certificate.not_after.strftime("%Y-%m-%d").to_string());
}

fn write_live(page: &mut Page, live: &Live) {
    page.heading("Moving the running install to its new CA");
    let step = match live.step {
        MoveStep::Trust => "1 of 3 (trust): caBundles gain the new CA",
        MoveStep::Switch => "2 of 3 (switch): pods get their new certificates",
        MoveStep::Finish => "3 of 3 (finish): only the new CA is trusted",
    };
    page.field("step", step);
    for (helm, flags) in [("Helm 3", &live.helm3_flags), ("Helm 4", &live.helm4_flags)] {
        page.field(helm, &if flags.is_empty() { "needs no flag".into() } else { flags.join(" ") });
    }
}
