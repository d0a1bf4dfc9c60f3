//! What a dump shows would go wrong.

use certwire::Code;

use crate::foreign::{alias, self_signed};
use crate::state::{Deploy, OTHER_SEED, SEED, WEBHOOK};

const ROLE: &str = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: reader}\n\
                    rules: [{apiGroups: [''], resources: [nodes], verbs: [list]}]\n";

fn binding(name: &str) -> String {
    format!(
        "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {{name: {name}}}\n\
         roleRef: {{kind: ClusterRole, name: reader}}\nsubjects: [{{kind: ServiceAccount, name: default, namespace: shop}}]\n"
    )
}

fn assert_refused(deploy: &Deploy, live: &str, code: Code, saying: &str) {
    let (found, text) = deploy.refusal(live);
    assert!(found == code && text.contains(saying), "{found}: {text}");
}

#[test]
fn a_wrong_seed_and_each_forgotten_flag() {
    let deploy = Deploy::of(WEBHOOK);
    assert_refused(&deploy, &deploy.seeded(OTHER_SEED).fresh().text, Code::SeedChanged, "was made with the seed");
    for (spec, saying) in
        [("cluster: a", "--cluster"), ("instance: a", "--instance"), ("generations: [2]", "generation 2")]
    {
        assert_refused(&deploy, &deploy.with(spec).fresh().text, Code::SeedChanged, saying);
    }
}

#[test]
fn a_wrong_seed_in_the_middle_of_a_move() {
    let (manifests, live) = self_signed();
    let deploy = Deploy::of(&manifests);
    assert_refused(&deploy.seeded(OTHER_SEED), &deploy.onto(&live).text, Code::SeedChanged, "was made with the seed");
}

#[test]
fn a_rotation_that_drops_the_seed_that_is_signing() {
    let live = Deploy::of(WEBHOOK).seeded(&format!("{SEED}\nnext {OTHER_SEED}")).fresh().text;
    assert_refused(
        &Deploy::of(WEBHOOK).seeded(OTHER_SEED),
        &live,
        Code::SeedChanged,
        "missed a step of the seed's rotation",
    );
}

#[test]
fn another_install_in_the_dump_is_no_fault() {
    let neighbour =
        Deploy::of(&WEBHOOK.replace("shop", "mall").replace("name: guard\nwebhooks", "name: mall\nwebhooks"));
    let deploy = Deploy::of(WEBHOOK);
    assert_eq!(deploy.onto(&neighbour.seeded(OTHER_SEED).fresh().text).text, deploy.fresh().text);
}

#[test]
fn a_secret_that_cannot_be_taken_over() {
    let (manifests, live) = self_signed();
    let deploy = Deploy::of(&manifests);
    let owned_by = |owners: &str| {
        live.replace("  name: guard-tls\n", &format!("  name: guard-tls\n  ownerReferences: [{owners}]\n"))
    };
    let certificate = "{kind: Certificate, name: guard-tls}";
    assert_refused(&deploy, &owned_by(certificate), Code::SecretOwned, "owned by Certificate/guard-tls");
    assert_eq!(deploy.onto(&owned_by(&format!("{certificate}, {{kind: Deployment, name: guard}}"))).step(), 1);
    assert_refused(&deploy, &live.replace("kubernetes.io/tls", "Opaque"), Code::SecretOwned, "the type `Opaque`");
    assert_refused(&deploy, &(live.clone() + "immutable: true\n"), Code::SecretOwned, "immutable");
}

#[test]
fn a_rename_that_orphans_a_binding() {
    let manifests = WEBHOOK.to_owned() + ROLE + &binding("own");
    let (deploy, live) = (Deploy::of(&manifests), manifests.clone() + &binding("theirs"));
    assert!(deploy.attempt(Some(&manifests)).is_ok());
    assert_refused(&deploy, &live, Code::BindingOrphaned, "ClusterRoleBinding/theirs");
    assert!(deploy.with("skip: [ClusterRole/reader]").attempt(Some(&live)).is_ok());

    let elsewhere = "{name: reader, annotations: {meta.helm.sh/release-name: a, meta.helm.sh/release-namespace: mall}}";
    assert!(deploy.attempt(Some(&live.replace("{name: reader}", elsewhere))).is_ok());
}

#[test]
fn a_dump_without_secrets_or_without_endpoints() {
    let (manifests, live) = self_signed();
    let (objects, secret) = live.split_at(live.rfind("---\n").unwrap());
    assert_refused(&Deploy::of(&manifests), objects, Code::DumpIncomplete, "holds no Secret");
    assert_refused(&Deploy::of(&manifests), secret, Code::DumpIncomplete, "lacks ValidatingWebhookConfiguration/guard");
}

#[test]
fn a_move_that_also_dials_a_new_service() {
    let (manifests, live) = self_signed();
    let (before, after) = (Deploy::of(&manifests), Deploy::of(&(manifests.clone() + &alias())));
    assert_refused(&after, &live, Code::MoveUnfinished, "starts to dial alias.shop.svc");
    assert_eq!(after.with("allow: [move-unfinished]").onto(&live).step(), 2);
    assert_eq!(after.onto(&before.onto(&live).text).step(), 2);
    assert_eq!(after.onto(&before.fresh().text).text, after.fresh().text);
}
