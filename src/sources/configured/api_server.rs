//! `apiServerWebhooks`: the files from which the API server reads authorization, authentication and audit webhooks.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{claim, servers, trust};
use crate::config::{ApiServerWebhook, Server, WebhookKind};
use crate::context::Context;
use crate::finding::{Code, Result, Severity};
use crate::kube::{Kind, Ref, Store};
use crate::pki::{Identity, KeyEncoding, Name, Profile};
use crate::plan::{Block, Content, Export, Issuance, Issuer, Piece, Plan, Source};
use crate::policy::ServedCertificate;
use crate::survey::is_service_url;
use crate::yaml;

const DEFAULT_HOST_PATH: &str = "/etc/kubernetes/certwire";
const AUTHORIZATION_FILE: &str = "authorization-config.yaml";
const CLIENT_CA_FILE: &str = "client-ca.crt";

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let all = &cx.config.api_server_webhooks;
    for (index, webhook) in all.iter().enumerate() {
        let path = format!("apiServerWebhooks[{index}]");
        let place = cx.config.place(&path);
        validate(cx, plan, webhook, &all[..index], &path)?;
        let service = cx.object_of(Kind::Service, &webhook.service, &format!("{path}.service"))?.reference();
        let issuer = serve(cx, plan, webhook, &service, &path)?;

        let secret = webhook.secret.as_ref().map(|secret| secret.resolve(cx.namespace()));
        let client = match &secret {
            Some(secret) => Identity::written(&secret.namespace, &secret.name, "kubeconfig"),
            None => Identity::exported(&format!("{}/{service}", webhook.kind)),
        };
        let profile = Profile::client(Name::common("kube-apiserver"));
        plan.certificates.add(client, Issuance::new(profile, issuer, Source::Config, place.clone()))?;
        let kubeconfig = kubeconfig(plan, webhook, &service, trust::anchor(cx, plan, &webhook.service, &path)?, client);
        let client_ca = Content::of([plan.certificates.anchor(client)]);
        let authorization = (webhook.kind == WebhookKind::Authorization)
            .then(|| (AUTHORIZATION_FILE, file(&authorizers(webhook, &service))));

        if let Some(store) = secret.as_ref().map(Store::secret) {
            claim(cx, plan, &store, false, &path)?;
            for (name, content) in [("kubeconfig", kubeconfig.clone())].into_iter().chain(authorization.clone()) {
                plan.stores.write(&store, name, content, Source::Config, &place)?;
            }
        }
        let siblings: Vec<_> = all
            .iter()
            .filter(|other| other.service.resolve(cx.namespace()) == webhook.service.resolve(cx.namespace()))
            .collect();
        let files = plan.configured.files_mut(Export::Webhook(service));
        files.insert(kubeconfig_file(webhook), kubeconfig);
        files.insert(CLIENT_CA_FILE.into(), client_ca);
        files.insert("kubeadm-patch.yaml".into(), file(&kubeadm_patch(&siblings)));
        files.extend(authorization.map(|(name, content)| (name.into(), content)));
    }
    Ok(())
}

fn validate(
    cx: &Context,
    plan: &mut Plan,
    webhook: &ApiServerWebhook,
    earlier: &[ApiServerWebhook],
    path: &str,
) -> Result<()> {
    if earlier.iter().any(|other| other.kind == webhook.kind) {
        return cx
            .config
            .fault(path, format!("`apiServerWebhooks` has a second {} webhook", webhook.kind))
            .fix("keep one of each type")
            .fail();
    } else if webhook.kind != WebhookKind::Authorization
        && (webhook.failure_policy.is_some() || !webhook.match_conditions.is_empty())
    {
        let fault = cx.config.fault(path, "only an authorization webhook has `failurePolicy` and `matchConditions`");
        return fault.fix("leave them out").fail();
    } else if is_service_url(&webhook.url) {
        let finding = Code::SvcUrl
            .says("the API server does not use cluster DNS, so it cannot resolve `.svc` names")
            .severity(Severity::Error);
        plan.findings.push(
            finding.at(cx.config.place(&format!("{path}.url"))).fix("use the Service's fixed `clusterIP` as the host"),
        );
    }
    Ok(())
}

/// Makes sure that the Service has a certificate, and returns the CA for the API server's.
///
/// That is the Service's own CA, so that `ca.crt` verifies the API server, unless its pods read a file for the purpose.
fn serve<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    webhook: &ApiServerWebhook,
    service: &Ref,
    path: &str,
) -> Result<Issuer> {
    let served = match trust::served(cx, plan, service) {
        Some((_, ServedCertificate::Supplied(pair))) if pair.leaf.covers(&service.host()) => None,
        Some((secret, ServedCertificate::Ours(_))) => Some(secret),
        _ => {
            let listed = cx.config.servers.iter().find(|server| server.service.as_ref() == Some(&webhook.service));
            let entry = Server { secret: listed.and_then(|server| server.secret.clone()), ..Server::default() };
            Some(servers::for_service(cx, plan, &entry, &webhook.service, path)?)
        }
    };
    let leaf = served
        .iter()
        .flat_map(|secret| plan.stores.pairs_in(secret))
        .find(|identity| !plan.certificates.is_ca(*identity));
    leaf.into_iter().for_each(|leaf| plan.certificates.add_service_names(leaf, service, cx.names_of(service)));
    let mut readers = cx.survey.route_to(service).backends.into_iter().flat_map(|backend| cx.survey.mounted(&backend));
    let reads_client_ca = readers.any(|mounted| mounted.reads.contains_key(CLIENT_CA_FILE));
    if let Some(issuance) = leaf.and_then(|leaf| plan.certificates.get(leaf)).filter(|_| !reads_client_ca) {
        return Ok(issuance.issuer.clone());
    }

    let client_ca = Identity::shared(&format!("api-server-clients/{service}"));
    if plan.configured.files(&Export::Webhook(service.clone())).is_none() {
        let place = cx.config.place(path);
        plan.certificates.add(
            client_ca,
            Issuance::root_for(&format!("clients of {}", service.name), Source::Config, place.clone()),
        )?;
        if let Some(secret) = served {
            let content = Content::of([Block::Certificate(client_ca)]);
            plan.stores.write(&Store::secret(&secret), CLIENT_CA_FILE, content, Source::Config, &place)?;
        }
    }
    Ok(Issuer::Ours(client_ca))
}

fn file(document: &Value) -> Content {
    Content(vec![Piece::text(yaml::to_string(document))])
}

/// `tls-server-name` lets the API server dial an address and still check the Service's name.
fn kubeconfig(plan: &Plan, webhook: &ApiServerWebhook, service: &Ref, server_ca: Block, client: Identity) -> Content {
    let embedded = |block| Piece::Base64(Content::of([block]));
    let (url, host) = (json!(&*webhook.url), json!(service.host()));
    Content(vec![
        Piece::text("apiVersion: v1\nkind: Config\ncurrent-context: webhook\n"),
        Piece::text("contexts:\n- name: webhook\n  context: {cluster: webhook, user: kube-apiserver}\n"),
        Piece::text(format!(
            "clusters:\n- name: webhook\n  cluster:\n    server: {url}\n    tls-server-name: {host}\n"
        )),
        Piece::text("    certificate-authority-data: "),
        embedded(server_ca),
        Piece::text("\nusers:\n- name: kube-apiserver\n  user:\n    client-certificate-data: "),
        Piece::Base64(Content::of(plan.certificates.chain(client))),
        Piece::text("\n    client-key-data: "),
        embedded(Block::Key(client, KeyEncoding::Pkcs8)),
        Piece::text("\n"),
    ])
}

fn kubeconfig_file(webhook: &ApiServerWebhook) -> String {
    format!("{}.kubeconfig", webhook.kind)
}

fn directory(webhook: &ApiServerWebhook) -> &str {
    webhook.host_path.as_deref().unwrap_or(DEFAULT_HOST_PATH).trim_end_matches('/')
}

/// The first authorizer to allow or deny ends the chain, so a webhook after RBAC could never deny.
fn authorizers(webhook: &ApiServerWebhook, service: &Ref) -> Value {
    let mut settings = json!({
        "timeout": "3s",
        "subjectAccessReviewVersion": webhook.review_version.unwrap_or_default().to_string(),
        "matchConditionSubjectAccessReviewVersion": "v1",
        "failurePolicy": webhook.failure_policy.unwrap_or_default().to_string(),
        "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": format!("{}/{}", directory(webhook), kubeconfig_file(webhook))},
    });
    if !webhook.match_conditions.is_empty() {
        settings["matchConditions"] =
            webhook.match_conditions.iter().map(|c| json!({"expression": c.expression()})).collect();
    }
    json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AuthorizationConfiguration",
        "authorizers": [
            {"type": "Node", "name": "node"},
            {"type": "Webhook", "name": format!("{}.{}", service.name, service.namespace), "webhook": settings},
            {"type": "RBAC", "name": "rbac"},
        ],
    })
}

fn kubeadm_patch(webhooks: &[&ApiServerWebhook]) -> Value {
    let arguments = webhooks.iter().flat_map(|webhook| {
        let (directory, version) = (directory(webhook), webhook.review_version.unwrap_or_default());
        let kubeconfig = format!("{directory}/{}", kubeconfig_file(webhook));
        match webhook.kind {
            WebhookKind::Authorization => vec![("authorization-config", format!("{directory}/{AUTHORIZATION_FILE}"))],
            WebhookKind::Authentication => vec![
                ("authentication-token-webhook-config-file", kubeconfig),
                ("authentication-token-webhook-version", version.to_string()),
            ],
            WebhookKind::Audit => vec![("audit-webhook-config-file", kubeconfig)],
        }
    });
    let directories: BTreeSet<_> = webhooks.iter().map(|webhook| directory(webhook)).collect();
    let volume = |(index, path)| json!({"name": format!("certwire-{index}"), "hostPath": path, "mountPath": path, "readOnly": true, "pathType": "Directory"});
    json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "apiServer": {
            "extraArgs": arguments.map(|(name, value)| json!({"name": name, "value": value})).collect::<Value>(),
            "extraVolumes": directories.into_iter().enumerate().map(volume).collect::<Value>(),
        },
    })
}
