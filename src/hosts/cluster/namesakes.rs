//! Reads what may stand in the way of the objects that a Helm release does not have yet.

use std::collections::HashSet;

use super::{Cluster, Look};
use crate::finding::Result;
use crate::kube::{self, CrdSpecs, Object, Objects};
use crate::sources;
use crate::survey::Survey;
use crate::yaml::Stream;

impl Look {
    /// What the `stored` revision holds is the release's own, so an upgrade that adds nothing asks nothing, and prints no
    /// CRD. `again` is a second render, for the hooks that Helm 3 hides.
    pub fn add_namesakes(
        &mut self,
        cluster: &Cluster,
        input: &Stream,
        again: Option<&Stream>,
        stored: Option<&Stream>,
        namespace: &str,
    ) -> Result<()> {
        let (input, again, stored) =
            (objects(Some(input), namespace)?, objects(again, namespace)?, objects(stored, namespace)?);
        let mut known: HashSet<_> = self.interest.objects.iter().chain(&self.interest.precautions).cloned().collect();
        known.extend(stored.iter().map(|object| object.full_name()));
        known.extend(self.interest.removed.iter().cloned());
        let definitions = CrdSpecs::new(&again);
        let hooks =
            again.iter().filter(|it| it.is_helm_hook() && !it.kind.is_rbac() && definitions.is_cluster_wide(it));
        let wanted = input.iter().filter(|object| !object.is_helm_hook()).chain(hooks);
        let patched = sources::patched_outside(&Survey::new(again.iter().collect(), Some(namespace)));
        let unread =
            wanted.map(|object: Object| object.full_name()).chain(patched).filter(|name| !known.contains(name));
        self.dump += &cluster.get_with(&[], &Vec::from_iter(unread))?;
        Ok(())
    }
}

fn objects<'a>(stream: Option<&'a Stream>, namespace: &'a str) -> Result<Objects<'a>> {
    Ok(Objects::new(kube::read(stream.into_iter().flat_map(Stream::roots))?, Some(namespace)))
}
