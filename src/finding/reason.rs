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
    #[error("{0} is skipped")]
    Skipped(Named),
    #[error("{0} is a hook, which Helm 3 does not let a post-renderer edit")]
    HiddenHook(Named),
    #[error("the hook {0} runs before the rest is applied, and would wait for ever for a new Secret")]
    HookWouldWait(Named),
    #[error("Secret {0} holds a certificate that a person supplied")]
    SuppliedSecret(Named),
    #[error("the name {0} is taken")]
    SecretNameTaken(Named),

    // Someone else looks after the endpoint or its Secret.
    #[error("{0} already has a caBundle")]
    HasBundle(Named),
    #[error("{0} skips verification")]
    SkipsVerification(Named),
    #[error("{0} asks a controller for its caBundle")]
    AsksInjector(Named),
    #[error("{0} may write the caBundle itself")]
    UpdatesEndpoint(Named),
    #[error("{0} is empty, for an operator to fill")]
    EmptyForOperator(Named),
    #[error("{0} makes or names its Secret")]
    MakesSecret(Named),
    #[error("{0} reads its Secret by name")]
    ReadsSecretByName(Named),

    // Certificates that are in the manifests already.
    #[error("Helm made it more than an hour ago, so others may rely on it")]
    TooOld,
    #[error("it or its key is the same in two renders, so it was supplied")]
    SameInTwoRenders,
    #[error("its CA may have signed Secret {0}, which is not in the manifests")]
    SiblingUnseen(Named),
    #[error("nothing here trusts it, so a hook that Helm 3 hides may hold its caBundle")]
    HookMayTrust,
    #[error("several certificates share one key, and certwire derives a key for each")]
    SharedKey,
    #[error("{0} holds its fingerprint, or a copy that is no PEM")]
    CopyNotPem(Named),
    #[error("the key of its CA is not in the manifests")]
    CaKeyAbsent,

    // cert-manager's Certificates.
    #[error("cert-manager is installed in this cluster")]
    CertManagerInstalled,
    #[error("{0}")]
    UnsupportedSpec(Named),
    #[error("it names no issuer")]
    NoIssuer,
    #[error("its issuer `{0}` is not in the manifests")]
    IssuerAbsent(Named),
    #[error("its issuer `{0}` is neither SelfSigned nor CA")]
    OutsideIssuer(Named),
    #[error("other installs use the CA of the ClusterIssuer `{0}`")]
    SharedIssuer(Named),
    #[error("the CA of its issuer `{issuer}`, in Secret {secret}, is not one that certwire has")]
    IssuerCaAbsent { issuer: Named, secret: Named },
    #[error("its chain of issuers is a loop")]
    IssuerLoop,
    #[error("its chain has {length} certificates, and certwire makes at most {limit}")]
    ChainTooLong { length: usize, limit: usize },
    #[error("{0} asks for its CA, and is not in the manifests")]
    AskerOutOfReach(Named),
    #[error("{0} asks for its CA, and has no webhooks yet")]
    AskerWithoutWebhooks(Named),
    #[error("{0} has no rules, so a hook that Helm 3 hides may replace it and ask for its CA")]
    HookMayAsk(Named),
    #[error("{0} asks for its CA, in a place that certwire cannot serve")]
    AskedInTemplate(Named),
    #[error("the CRD {0} has several versions, is not in the manifests, and may ask for its CA")]
    CrdMayAsk(Named),
    #[error("{0} makes its own webhooks, which may ask for its CA")]
    OperatorMayAsk(Named),
    #[error("the annotation on {0} orders it again, and certwire cannot drop that")]
    OrderedAgain(Named),
    #[error("it is the running CA of {0}, which stays")]
    RunningCa(Named),

    // cert-manager's issuers.
    #[error("{0} names it")]
    IssuerNamed(Named),
    #[error("{0} may order certificates from it")]
    IssuerInUse(Named),

    // certgen Jobs.
    #[error("no Job here creates it")]
    NoCreateJob,
    #[error("a Certificate makes it too")]
    CertificateMakesIt,
    #[error("{0} does other work too")]
    JobDoesMore(Named),
    #[error("certwire cannot follow `--{0}`")]
    UnknownFlag(Named),
    #[error("{0}, which they patch, is skipped or not in the manifests")]
    PatchTargetAbsent(Named),
    #[error("the webhook {webhook} must fail open until {object} is installed")]
    MustFailOpen { webhook: Named, object: Named },
    #[error("they wait for the webhook {webhook}, which the hook {hook} needs")]
    HookNeedsWebhook { webhook: Named, hook: Named },

    // OpenShift's service CA.
    #[error("a Service that it dials is not served here")]
    ServiceNotServed,

    // A Secret that a pod requires and the manifests lack.
    #[error("the pod does not wait for it")]
    SecretOptional,
    #[error("the pod may serve Secret {0} instead")]
    MayServeAnother(Named),
    #[error("the pod also waits for its CA, in Secret {0}")]
    CaInAnotherSecret(Named),
    #[error("a hook that Helm 3 hides may fill it")]
    HookMayFill,
    #[error("it holds something that is no placeholder for a certificate")]
    NoPlaceholder,
    #[error("{workload} gets {secret} by name or through its environment")]
    NotMounted { workload: Named, secret: Named },
    #[error("a pod also reads `{0}` from it, which certwire cannot make")]
    UnknownEntry(Named),
    #[error("nothing names its files")]
    FilesUnnamed,

    // A backend with no certificate.
    #[error("no one container of {0} declares the target port")]
    ContainerUnclear(Named),
    #[error("it is unclear where `{setting}` of {workload} points")]
    PathUnclear { setting: Named, workload: Named },
    #[error("the volume `{volume}` of {workload} may supply one")]
    VolumeMaySupply { volume: Named, workload: Named },
    #[error("{0} may read Secrets, so it may load its certificate through the API")]
    MayReadSecrets(Named),
    #[error("no flag tells {workload} where to find a certificate for {api}")]
    ApiWithoutPath { workload: Named, api: Named },
    #[error("the Service is not in the manifests")]
    ServiceAbsent,
    #[error("no workload in the manifests is behind that port")]
    NoWorkload,
    #[error("no enabled source takes it on")]
    NoSource,

    // The configuration.
    #[error("it is not in the manifests")]
    CopyTargetAbsent,
    #[error("{secret} has no CA in `{entry}`")]
    NoCaToCopy { secret: Named, entry: Named },
    #[error("it shares its CA with others")]
    ClientSharesCa,

    // `check`.
    #[error("the dump has no {0} in its namespace")]
    NotInDump(Named),

    // Names of roles and webhook configurations.
    #[error("{0} lets the install read or bind roles, so its code may know them")]
    HandlesRbac(Named),
    #[error("{0} binds it, and is left alone")]
    BindingLeftAlone(Named),
    #[error("nothing here binds it, so it is there for others")]
    Unbound,
    #[error("it grants only URLs, as the roles that people bind their monitoring to do")]
    OnlyUrls,
    #[error("{0} names it in text")]
    NamedInText(Named),
    #[error("no workload here runs under the accounts that hold it, so another chart or an operator uses it")]
    IdleAccounts,
    #[error("it is bound namespace by namespace, so other namespaces may bind it too")]
    BoundPerNamespace,
    #[error("{0} may know it")]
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

    /// How to have certwire act all the same.
    pub fn fix(&self) -> String {
        use Reason::*;
        let fix = match self {
            Skipped(_) => "stop skipping it",
            HiddenHook(_) => "use Helm 4, or deploy what `certwire helm template` prints",
            CertManagerInstalled => "to have certwire take over, `--enable cert-manager`",
            HookWouldWait(_) => "if the chart lets you, make it a later hook",
            SuppliedSecret(_) => "list that Secret under `adopt`",
            SecretNameTaken(_) => "list the Service under `servers`, with another `secret`",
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
            | NoSource => "if nothing else gives it a certificate, list the Service under `servers`",
            TooOld | SameInTwoRenders => "`--enable old-helm`, or list its Secret under `adopt`",
            SiblingUnseen(_) => "if that is a hook, which Helm 3 hides, use Helm 4 or `certwire helm template`",
            HookMayTrust => "if none does, `--enable helm`; Helm 4 and `certwire helm template` show hooks",
            SharedKey => "give each a key of its own",
            CopyNotPem(_) => "certwire replaces only PEM: have the chart leave that copy out, or write it as PEM",
            CaKeyAbsent => "add the CA's Secret or list its files under `authorities`; `adopt` gives it a new CA",
            UnsupportedSpec(_) => "change that field if the chart lets you",
            NoIssuer => "set `issuerRef.name`",
            IssuerAbsent(issuer) | OutsideIssuer(issuer) | SharedIssuer(issuer) | IssuerCaAbsent { issuer, .. } => {
                let issuer = in_flow_style(&issuer.0);
                return format!("to issue it here, add `issuers: {{{issuer}: default}}` to the configuration");
            }
            IssuerLoop => "root the chain in a SelfSigned issuer",
            ChainTooLong { .. } => "issue it from a CA nearer to the root",
            AskerOutOfReach(_) | CrdMayAsk(_) => {
                "give certwire that object too; for a chart's hooks and `crds/`, use `certwire helm template --include-crds`"
            }
            AskerWithoutWebhooks(_) | HookMayAsk(_) | AskedInTemplate(_) | OperatorMayAsk(_) => {
                "give certwire the object that needs the bundle, or drop that annotation"
            }
            OrderedAgain(_) => {
                "let certwire edit that object and fill all of its Secrets, or drop its cert-manager annotation"
            }
            RunningCa(_) => "to replace the CA all the same, list its Secret under `adopt`",
            IssuerNamed(_) | IssuerInUse(_) => "it needs cert-manager in the cluster",
            NoCreateJob
            | CertificateMakesIt
            | JobDoesMore(_)
            | UnknownFlag(_)
            | PatchTargetAbsent(_)
            | MustFailOpen { .. }
            | HookNeedsWebhook { .. } => "change that if certwire is to replace them",
            ServiceNotServed | ServiceAbsent | NoWorkload => {
                "pass the Service and its workload through certwire in the same run"
            }
            HookMayFill => "if none does, `--enable missing`",
            FilesUnnamed => "if the program reads others, list them as `keys` under `servers`",
            CopyTargetAbsent => "set `create: true` to make it",
            NoCaToCopy { .. } => "set `from.key` to the entry with the CA",
            ClientSharesCa => {
                "to revoke them, set the authority's `generations`; `trustedBy` gives a client a CA of its own"
            }
            NotInDump(_) => "`certwire check --help` shows how to make a complete dump",
            HandlesRbac(_) => "if it does not, `--enable all-roles`",
            BindingLeftAlone(_) => "stop skipping that binding",
            Unbound | OnlyUrls | NamedInText(_) | IdleAccounts | BoundPerNamespace => {
                "if nothing else knows it by name, `--enable all-roles`"
            }
            KnownByName(_) => "rename it in the chart",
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
