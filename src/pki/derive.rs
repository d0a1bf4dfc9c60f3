//! From the seed to private keys.

use rayon::prelude::*;

use super::{Algorithm, Error, Generation, Identity, Install, PrivateKey, Seed, keygen};

/// So many keys that are not RSA take less time than starting threads saves.
const HANDFUL: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct KeyRequest<'a> {
    pub seed: &'a Seed,
    pub identity: Identity,
    pub generation: Generation,
    pub algorithm: Algorithm,
}

/// One key for each request, in order, on all cores.
pub fn derive_keys(install: &Install, requests: &[KeyRequest]) -> Result<Vec<PrivateKey>, Error> {
    let derive = |request: &KeyRequest| keygen::generate(request.algorithm, &key_seed(install, request));
    if requests.len() <= HANDFUL && !requests.iter().any(|request| request.algorithm.is_rsa()) {
        requests.iter().map(derive).collect()
    } else {
        requests.par_iter().map(derive).collect()
    }
}

fn key_seed(install: &Install, request: &KeyRequest) -> [u8; 32] {
    let [namespace, instance, project, application] = install.parts();
    request.seed.expand(
        "key",
        &[
            install.cluster_part(),
            namespace,
            instance,
            project,
            application,
            &[request.identity.role() as u8],
            request.identity.bytes(),
            &request.generation.0.to_be_bytes(),
            request.algorithm.to_string().as_bytes(),
        ],
    )
}
