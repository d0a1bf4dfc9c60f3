//! Files that a script or a configuration file names by their whole path.

use super::Survey;
use super::files::{FileRole, is_tls_file_name};
use crate::kube::{Access, Ref, Store, Use, Workload, command_line};
use crate::yaml::Node;

impl<'a> Survey<'a> {
    /// The certificate and key files that scripts or ConfigMaps name below a mount of the whole Secret.
    pub fn files_named_in_scripts(&self, secret: &Ref) -> Vec<String> {
        let store = Store::secret(secret);
        let mut files = Vec::new();
        for workload in self.workloads.users(&store) {
            // In a projection, a file may come from any of the sources.
            let is_whole = |used: &&Use| used.entries.is_empty() && used.node.key() == Some("secretName");
            for used in workload.uses(&store).filter(is_whole) {
                let Access::Mount(directory) = used.way else { continue };
                let texts = self.texts_for(workload, used.container);
                files.extend(texts.flat_map(|text| files_below(directory, text)).map(String::from));
            }
        }
        files
    }

    /// A container's command line, and the ConfigMaps that it uses.
    fn texts_for<'s>(&'s self, workload: &'s Workload<'a>, container: usize) -> impl Iterator<Item = &'s str> {
        let maps = workload.uses.iter().filter(move |used| used.container == container && !used.store.is_secret());
        let entries = maps.flat_map(|used| self.inventory.entries(&used.store));
        let words = command_line(workload.containers[container].node).filter_map(Node::str);
        entries.filter_map(|(_, entry)| str::from_utf8(&entry.bytes).ok()).chain(words.map(|word| -> &str { word }))
    }
}

fn files_below<'t>(directory: &str, text: &'t str) -> impl Iterator<Item = &'t str> {
    let paths = text.split(|char: char| !char.is_ascii_alphanumeric() && !"/-_.".contains(char));
    let files = paths.filter_map(move |path| path.strip_prefix(directory)?.strip_prefix('/'));
    files.filter(|file| {
        !file.contains('/') && !file.starts_with('.') && is_tls_file_name(file) && FileRole::of(file).is_some()
    })
}
