//! A simulated cluster: objects, and pods that hold the files with which they started.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use certwire::pki::Certificate;
use yaml_rust2::{Yaml, YamlLoader};

use crate::state::{NOW, State};

const WEBHOOK: &str = "ValidatingWebhookConfiguration/guard";

pub struct Object {
    text: String,
    yaml: Yaml,
    state: State,
}

/// By `KIND/NAME`.
pub type Objects = BTreeMap<String, Rc<Object>>;

pub fn objects(text: &str) -> Objects {
    let documents = text.split("---\n").filter(|document| !document.trim().is_empty());
    let object = |text: &str| {
        let yaml = YamlLoader::load_from_str(text).unwrap().remove(0);
        let name = format!("{}/{}", yaml["kind"].as_str().unwrap(), yaml["metadata"]["name"].as_str().unwrap());
        (name, Rc::new(Object { text: text.into(), yaml, state: State::of(text) }))
    };
    documents.map(object).collect()
}

impl Object {
    fn template(&self) -> &Yaml {
        &self.yaml["spec"]["template"]
    }

    fn secret(&self) -> String {
        format!("Secret/{}", self.template()["spec"]["volumes"][0]["secret"]["secretName"].as_str().unwrap())
    }

    /// The place whose name ends like this, and its certificates.
    fn place(&self, end: &str) -> Option<(&String, &Vec<Certificate>)> {
        self.state.certificates.iter().find(|(place, _)| place.ends_with(end))
    }
}

#[derive(Clone)]
struct Pod {
    workload: String,
    made_from: Rc<Object>,
    files: Rc<Object>,
}

#[derive(Default)]
pub struct Cluster {
    pub objects: Objects,
    pods: Vec<Pod>,
    verdicts: HashMap<(Vec<Certificate>, Vec<Certificate>), bool>,
}

impl Cluster {
    /// With two pods of each workload.
    pub fn running(objects: Objects) -> Self {
        let mut cluster = Self { objects, ..Self::default() };
        cluster.pods = cluster.new_pods().flat_map(|pod| [pod.clone(), pod]).collect();
        cluster
    }

    pub fn forget_annotation(&mut self, object: &str, annotation: &str) {
        let text = &self.objects[object].text;
        assert!(text.contains(annotation));
        self.objects.extend(objects(&text.replace(annotation, "example.org/forgotten")));
    }

    pub fn pod_count(&self) -> usize {
        self.pods.len()
    }

    /// `None` while its Secret is missing.
    fn new_pod(&self, workload: &str) -> Option<Pod> {
        let made_from = self.objects[workload].clone();
        Some(Pod { workload: workload.into(), files: self.objects.get(&made_from.secret())?.clone(), made_from })
    }

    fn workloads(&self) -> impl Iterator<Item = &String> {
        self.objects.keys().filter(|name| name.starts_with("Deployment/"))
    }

    fn new_pods(&self) -> impl Iterator<Item = Pod> {
        self.workloads().filter_map(|workload| self.new_pod(workload))
    }

    pub fn can_start_pods(&self) -> bool {
        self.new_pods().count() == self.workloads().count()
    }

    /// As a controller does it: only if the template has changed.
    pub fn roll(&mut self, index: usize) {
        let pod = &self.pods[index];
        if let Some(new) =
            self.new_pod(&pod.workload).filter(|new| new.made_from.template() != pod.made_from.template())
        {
            self.pods[index] = new;
        }
    }

    /// The pod reads its files again, or its container restarts. It keeps its annotations.
    pub fn reload(&mut self, index: usize) {
        if let Some(files) = self.objects.get(&self.pods[index].made_from.secret()) {
            self.pods[index].files = files.clone();
        }
    }

    /// Workloads have no status here, which is how it looks while old pods terminate.
    pub fn dump(&self) -> String {
        let pods = self.pods.iter().enumerate().map(|(index, pod)| {
            let hash = pod.made_from.template()["metadata"]["annotations"]["certwire.dev/hash"].as_str();
            let hash = hash.map(|hash| format!("certwire.dev/hash: '{hash}'")).unwrap_or_default();
            let volume = &pod.made_from.template()["spec"]["volumes"][0];
            let [volume, secret] = [&volume["name"], &volume["secret"]["secretName"]].map(|it| it.as_str().unwrap());
            let spec = format!("{{containers: [], volumes: [{{name: {volume}, secret: {{secretName: {secret}}}}}]}}");
            let name = pod.workload.trim_start_matches("Deployment/");
            format!(
                "apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}-{index}, namespace: shop, annotations: {{{hash}}}, \
                 ownerReferences: [{{kind: ReplicaSet, name: {name}-5d8f}}]}}\nspec: {spec}\n"
            )
        });
        self.objects.values().map(|object| object.text.clone()).chain(pods).collect::<Vec<_>>().join("---\n")
    }

    /// The webhook's bundle and the pods of the other workload verify each pod, and any pod that could start now.
    pub fn check(&mut self) -> Result<(), String> {
        let pods: Vec<_> = self.pods.iter().cloned().chain(self.new_pods()).collect();
        let name = |index: usize| {
            let pod = if index < self.pods.len() { format!("pod {index}") } else { "a new pod".into() };
            format!("{pod} of {}", pods[index].workload)
        };
        for (index, pod) in pods.iter().enumerate() {
            let webhook = (pod.workload == "Deployment/guard").then(|| (None, &self.objects[WEBHOOK], "/caBundle"));
            let peers = pods.iter().enumerate().filter(|(_, peer)| peer.workload != pod.workload);
            for (peer, verifier, end) in peers.map(|(at, peer)| (Some(at), &peer.files, "/ca.crt")).chain(webhook) {
                let ((place, chain), (trust, bundle)) =
                    (pod.files.place("/tls.crt").unwrap(), verifier.place(end).unwrap());
                let link = (place.clone(), trust.clone(), false);
                let verify = || verifier.state.accepts(&pod.files.state, &link, NOW.parse().unwrap());
                if !*self.verdicts.entry((chain.clone(), bundle.clone())).or_insert_with(verify) {
                    return Err(format!("{} refuses {}", peer.map_or("the API server".into(), name), name(index)));
                }
            }
            let leaf = &pod.files.place("/tls.crt").unwrap().1[0];
            if !pod.files.state.keys.values().any(|key| key.public() == leaf.public_key()) {
                return Err(format!("the key of {} is gone", name(index)));
            }
        }
        Ok(())
    }
}
