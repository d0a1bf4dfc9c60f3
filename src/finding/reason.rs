//! Every answer to "may certwire touch this?" that is no.

use std::fmt;

use serde::Serialize;
use strum::{IntoStaticStr, VariantNames};

/// An object, a flag or an entry, as a message names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Named(String);

impl Named {
    pub fn of(thing: impl fmt::Display) -> Self {
        Self(thing.to_string())
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Why something is left as it is. The variant's name in kebab case is its stable id, and its `Display` the message.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Reason {
    // Any source.
    #[error("{0} is listed under `skip`, or has the annotation `certwire.dev/skip`")]
    Skipped(Named),
    #[error("{0} is a hook, which Helm 3 does not let a post-renderer edit")]
    HiddenHook(Named),
    #[error("the hook {0} runs before a new Secret is created, and would wait for it for ever")]
    HookWouldWait(Named),
    #[error("Secret {0} holds a certificate that was supplied, not generated")]
    SuppliedSecret(Named),
    #[error("certwire would create Secret {0}, and that name is taken")]
    SecretNameTaken(Named),

    // Someone else looks after the endpoint or its Secret.
    #[error("{0} already has a caBundle")]
    HasBundle(Named),
    #[error("{0} has `insecureSkipTLSVerify`")]
    SkipsVerification(Named),
    #[error("{0} has an annotation that asks a controller to inject its caBundle")]
    AsksInjector(Named),
    #[error("{0} has the RBAC rights to write the caBundle itself")]
    UpdatesEndpoint(Named),
    #[error("{0} is empty, and an operator probably fills it")]
    EmptyForOperator(Named),
    #[error("{0} may create the TLS Secret, or relies on its name")]
    MakesSecret(Named),
    #[error("{0} has the RBAC rights to read the TLS Secret by name")]
    ReadsSecretByName(Named),

    // Certificates that are in the manifests already.
    #[error("Helm generated the certificate more than an hour ago, so clients may already rely on it")]
    TooOld,
    #[error("the certificate or its key is the same in two renders, so it was supplied, not generated")]
    SameInTwoRenders,
    #[error("the same CA may have signed the certificate in Secret {0}, which is not in the manifests")]
    SiblingUnseen(Named),
    #[error("no caBundle in the manifests trusts the certificate, but a hook that Helm 3 hides may have one")]
    HookMayTrust,
    #[error("several certificates share one private key, and certwire would give each its own")]
    SharedKey,
    #[error("{0} holds the certificate's fingerprint, or a copy that is not PEM")]
    CopyNotPem(Named),
    #[error("the private key of the certificate's CA is not in the manifests")]
    CaKeyAbsent,

    // cert-manager's Certificates.
    #[error("cert-manager is installed in this cluster")]
    CertManagerInstalled,
    #[error("{0}")]
    UnsupportedSpec(Named),
    #[error("the Certificate names no issuer")]
    NoIssuer,
    #[error("the issuer `{0}` is not in the manifests")]
    IssuerAbsent(Named),
    #[error("the issuer `{0}` is not of the type SelfSigned or CA")]
    OutsideIssuer(Named),
    #[error("other installs use the CA of the ClusterIssuer `{0}`")]
    SharedIssuer(Named),
    #[error("certwire does not have the CA of the issuer `{issuer}`, which is in Secret {secret}")]
    IssuerCaAbsent { issuer: Named, secret: Named },
    #[error("the Certificate's chain of issuers is a loop")]
    IssuerLoop,
    #[error("the chain has {length} certificates, and certwire makes at most {limit}")]
    ChainTooLong { length: usize, limit: usize },
    #[error("{0} asks cert-manager to inject this CA, and is not in the manifests")]
    AskerOutOfReach(Named),
    #[error("{0} asks cert-manager to inject this CA, and has no webhooks yet")]
    AskerWithoutWebhooks(Named),
    #[error("{0} has no rules, so a hook that Helm 3 hides may replace it and ask cert-manager to inject this CA")]
    HookMayAsk(Named),
    #[error("{0} embeds a request to inject this CA, where certwire cannot write a caBundle")]
    AskedInTemplate(Named),
    #[error("the CRD {0} has several versions and is not in the manifests, so its conversion webhook may need this CA")]
    CrdMayAsk(Named),
    #[error("{0} creates webhooks at run time, which may ask cert-manager to inject this CA")]
    OperatorMayAsk(Named),
    #[error("an annotation on {0} would have cert-manager create the Certificate again, and certwire cannot remove it")]
    OrderedAgain(Named),
    #[error("this Certificate is the running CA of {0}, which is also left to cert-manager")]
    RunningCa(Named),

    // cert-manager's issuers.
    #[error("{0} refers to the issuer")]
    IssuerNamed(Named),
    #[error("{0} may request certificates from the issuer")]
    IssuerInUse(Named),

    // certgen Jobs.
    #[error("no Job in the manifests creates the Secret")]
    NoCreateJob,
    #[error("a cert-manager Certificate writes the same Secret")]
    CertificateMakesIt,
    #[error("{0} does other work too")]
    JobDoesMore(Named),
    #[error("certwire does not understand the Job's flag `--{0}`")]
    UnknownFlag(Named),
    #[error("the Jobs patch {0}, which is skipped or not in the manifests")]
    PatchTargetAbsent(Named),
    #[error("the webhook {webhook} needs `failurePolicy: Ignore` until {object} is installed")]
    MustFailOpen { webhook: Named, object: Named },
    #[error("the Jobs wait until the webhook {webhook} is up, and the hook {hook} relies on that")]
    HookNeedsWebhook { webhook: Named, hook: Named },

    // OpenShift's service CA.
    #[error("the object calls a Service for which certwire issues no certificate")]
    ServiceNotServed,

    // A Secret that a pod requires and the manifests lack.
    #[error("the pod can start without the Secret")]
    SecretOptional,
    #[error("the pod may serve the certificate in Secret {0} instead")]
    MayServeAnother(Named),
    #[error("the pod also needs its CA in Secret {0}, which is not in the manifests")]
    CaInAnotherSecret(Named),
    #[error("a hook that Helm 3 hides may fill the Secret")]
    HookMayFill,
    #[error("the Secret holds data that does not look like a placeholder")]
    NoPlaceholder,
    #[error("{workload} gets {secret} by name or through environment variables, not from a volume")]
    NotMounted { workload: Named, secret: Named },
    #[error("a pod also reads `{0}` from the Secret, and certwire cannot generate that entry")]
    UnknownEntry(Named),
    #[error("the manifests do not show which file names the program reads")]
    FilesUnnamed,

    // A backend with no certificate.
    #[error("certwire cannot tell which container of {0} has the Service's target port")]
    ContainerUnclear(Named),
    #[error("certwire cannot tell which path `{setting}` of {workload} points to")]
    PathUnclear { setting: Named, workload: Named },
    #[error("the volume `{volume}` of {workload} may already supply a certificate")]
    VolumeMaySupply { volume: Named, workload: Named },
    #[error("{0} may read Secrets, so it may load its certificate through the API")]
    MayReadSecrets(Named),
    #[error("no flag tells {workload} where to find a certificate for {api}")]
    ApiWithoutPath { workload: Named, api: Named },
    #[error("the Service is not in the manifests")]
    ServiceAbsent,
    #[error("no workload in the manifests is behind the Service's port")]
    NoWorkload,
    #[error("no enabled feature of certwire issues a certificate for the Service")]
    NoSource,

    // The configuration.
    #[error("that object is not in the manifests, and the `bundles` item has `create: false`")]
    CopyTargetAbsent,
    #[error("{secret} has no CA in `{entry}`")]
    NoCaToCopy { secret: Named, entry: Named },
    #[error("the client shares its CA with other certificates")]
    ClientSharesCa,

    // `check`.
    #[error("the dump has no {0} from that namespace")]
    NotInDump(Named),

    // Names of roles and webhook configurations.
    #[error("{0} lets the install read or bind roles, so its code may rely on their names")]
    HandlesRbac(Named),
    #[error("{0} binds the role, and certwire may not edit that binding")]
    BindingLeftAlone(Named),
    #[error("nothing in the manifests binds the role, so it is probably meant for others to bind")]
    Unbound,
    #[error("the role grants only `nonResourceURLs`, so a monitoring system may be bound to it by name")]
    OnlyUrls,
    #[error("{0} mentions the role's name")]
    NamedInText(Named),
    #[error(
        "no workload in the manifests uses the role's ServiceAccounts, so another chart or an operator probably does"
    )]
    IdleAccounts,
    #[error("only RoleBindings bind the role, so other namespaces may have one too")]
    BoundPerNamespace,
    #[error("{0} suggests that a program looks the webhook configuration up by name")]
    KnownByName(Named),
}

/// The stable name of a [`Reason`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct ReasonId(&'static str);

impl fmt::Display for ReasonId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl Reason {
    pub fn id(&self) -> ReasonId {
        ReasonId(self.into())
    }

    /// The object that stands in the way, for the reasons that a hidden hook can cause.
    pub fn obstacle(&self) -> Option<&Named> {
        use Reason::*;
        match self {
            HiddenHook(object)
            | HookWouldWait(object)
            | HasBundle(object)
            | SkipsVerification(object)
            | AsksInjector(object)
            | UpdatesEndpoint(object)
            | MakesSecret(object)
            | ReadsSecretByName(object)
            | AskedInTemplate(object)
            | OperatorMayAsk(object)
            | NotMounted { workload: object, .. } => Some(object),
            _ => None,
        }
    }

    /// How to have certwire act anyway.
    pub fn fix(&self) -> String {
        use Reason::*;
        let fix = match self {
            Skipped(_) => "remove the object from `skip` in certwire's configuration, or remove that annotation",
            HiddenHook(_) => "use Helm 4, or deploy what `certwire helm template` prints",
            CertManagerInstalled => "to have certwire issue the certificate instead, pass `--enable cert-manager`",
            HookWouldWait(_) => "if the chart lets you, make it a later hook, such as `post-install`",
            SuppliedSecret(secret) => {
                let secret = in_flow_style(&secret.0);
                return format!("to have certwire replace it, add `adopt: [{secret}]` to certwire's configuration");
            }
            SecretNameTaken(_) => "add `servers: [{service: NAME, secret: OTHER-NAME}]` to certwire's configuration",
            HasBundle(_)
            | SkipsVerification(_)
            | AsksInjector(_)
            | UpdatesEndpoint(_)
            | EmptyForOperator(_)
            | MakesSecret(_)
            | ReadsSecretByName(_)
            | SecretOptional
            | MayServeAnother(_)
            | CaInAnotherSecret(_)
            | NoPlaceholder
            | NotMounted { .. }
            | UnknownEntry(_)
            | ContainerUnclear(_)
            | PathUnclear { .. }
            | VolumeMaySupply { .. }
            | MayReadSecrets(_)
            | ApiWithoutPath { .. }
            | NoSource => {
                "if nothing else gives the Service a certificate, add `servers: [{service: NAME}]` to certwire's \
                 configuration"
            }
            TooOld | SameInTwoRenders => {
                "to have certwire replace it, pass `--enable old-helm`, or add `adopt: [SECRET]` to certwire's \
                 configuration"
            }
            SiblingUnseen(_) => "if that Secret is a hook, which Helm 3 hides, use Helm 4 or `certwire helm template`",
            HookMayTrust => {
                "if no hook has such a caBundle, pass `--enable helm`; Helm 4 and `certwire helm template` show hooks"
            }
            SharedKey => "have the chart give each certificate a key of its own",
            CopyNotPem(_) => "certwire replaces only PEM: have the chart leave that copy out, or write it as PEM",
            CaKeyAbsent => {
                "add the CA's Secret to the manifests, or list its files under `authorities` in certwire's \
                 configuration.\n\
                 To get a new CA instead, add `adopt: [SECRET]` there"
            }
            UnsupportedSpec(_) => "change that field if the chart lets you",
            NoIssuer => "set `issuerRef.name`",
            IssuerAbsent(issuer) | OutsideIssuer(issuer) | SharedIssuer(issuer) | IssuerCaAbsent { issuer, .. } => {
                let issuer = in_flow_style(&issuer.0);
                return format!(
                    "to have certwire's own CA sign it, add `issuers: {{{issuer}: default}}` to certwire's \
                     configuration"
                );
            }
            IssuerLoop => "have a SelfSigned issuer sign the top of the chain",
            ChainTooLong { .. } => "issue the certificate from a CA nearer to the root",
            AskerOutOfReach(_) | CrdMayAsk(_) => {
                "include that object in certwire's input; for a chart's hooks and `crds/`, use `certwire helm \
                 template --include-crds`"
            }
            AskerWithoutWebhooks(_) | HookMayAsk(_) | AskedInTemplate(_) | OperatorMayAsk(_) => {
                "include the object that needs the caBundle in certwire's input, or remove the `inject-ca-from` \
                 annotation"
            }
            OrderedAgain(_) => {
                "let certwire edit that object and fill all of its Secrets, or remove its cert-manager annotation"
            }
            RunningCa(_) => "to replace the CA anyway, add `adopt: [SECRET]` to certwire's configuration",
            IssuerNamed(_) | IssuerInUse(_) => "keep cert-manager installed in the cluster, since the issuer needs it",
            NoCreateJob
            | CertificateMakesIt
            | JobDoesMore(_)
            | UnknownFlag(_)
            | PatchTargetAbsent(_)
            | MustFailOpen { .. }
            | HookNeedsWebhook { .. } => "the Jobs still run; to have certwire replace them, change that in the chart",
            ServiceNotServed | ServiceAbsent | NoWorkload => {
                "pass the Service and its workload through certwire in the same run"
            }
            HookMayFill => "if no hook fills it, pass `--enable missing`",
            FilesUnnamed => {
                "if the program reads other names, set them as `keys` under `servers` in certwire's configuration"
            }
            CopyTargetAbsent => "to have certwire create it, set `create: true`",
            NoCaToCopy { .. } => "set `from.key` to the entry with the CA",
            ClientSharesCa => {
                "to revoke those keys, set `generations` on the client's authority; `trustedBy` gives a client a CA \
                 of its own"
            }
            NotInDump(_) => "to check it too, run `certwire check --from-cluster -A`",
            HandlesRbac(_) => "if the code does not, pass `--enable all-roles` to rename them",
            BindingLeftAlone(_) => {
                "remove that binding from `skip`, or remove its `certwire.dev/skip` annotation; if it is a Helm \
                 hook, use Helm 4"
            }
            Unbound | OnlyUrls | NamedInText(_) | IdleAccounts | BoundPerNamespace => {
                "if nothing else relies on the name, pass `--enable all-roles` to rename the role"
            }
            KnownByName(_) => {
                "to give it another name, rename it in the chart, so that the program learns the name too"
            }
        };
        fix.into()
    }
}

/// A name as advice must spell it inside YAML's brackets or braces.
pub fn in_flow_style(name: &str) -> String {
    let text = serde_json::Value::from(name);
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-./".contains(c))
        && crate::yaml::to_string(&text).trim_end() == name;
    if is_plain { name.into() } else { text.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_row_of_name_kept_has_each_fix_that_the_note_gives() {
        let manual = include_str!("../../docs/findings.md");
        let row = manual.lines().find(|line| line.starts_with("| `name-kept`")).unwrap();
        let named = || Named::of("Deployment/shop/guard");
        for (reason, advice) in [
            (Reason::Unbound, "pass `--enable all-roles`"),
            (Reason::HandlesRbac(named()), "pass `--enable all-roles`"),
            (Reason::BindingLeftAlone(named()), "binding from `skip`"),
            (Reason::KnownByName(named()), "rename it in the chart"),
        ] {
            assert!(reason.fix().contains(advice) && row.contains(advice), "{advice}");
        }
    }
}
