//! From the seed to private keys.

use rayon::prelude::*;
use zeroize::Zeroizing;

use super::algorithm::Algorithm;
use super::error::Error;
use super::hints::PrimeHints;
use super::identity::{Generation, Identity, Install};
use super::keygen;
use super::private_key::PrivateKey;
use super::seed::Seed;

/// Up to this many keys, starting threads costs more time than it saves, unless a key is RSA.
const MOST_KEYS_ON_ONE_THREAD: usize = 16;

/// What decides a private key, together with the install.
#[derive(Clone, Copy, Debug)]
pub struct KeyRequest<'a> {
    pub seed: &'a Seed,
    pub identity: Identity,
    pub generation: Generation,
    pub algorithm: Algorithm,
}

/// One key for each request, in order, on all cores.
pub fn derive_keys(
    install: &Install,
    requests: &[KeyRequest],
    hints: Option<&dyn PrimeHints>,
) -> Result<Vec<PrivateKey>, Error> {
    let derive = |request: &KeyRequest| keygen::generate(request.algorithm, &*key_seed(install, request)?, hints);
    if requests.len() <= MOST_KEYS_ON_ONE_THREAD && !requests.iter().any(|request| request.algorithm.is_rsa()) {
        requests.iter().map(derive).collect()
    } else {
        requests.par_iter().map(derive).collect()
    }
}

fn key_seed(install: &Install, request: &KeyRequest) -> Result<Zeroizing<[u8; 32]>, Error> {
    let [namespace, instance, scope_group, scope_name] = install.parts_for(request.identity);
    request.seed.expand(
        "key",
        &[
            install.cluster_part(),
            namespace,
            instance,
            scope_group,
            scope_name,
            &[request.identity.role() as u8],
            request.identity.bytes(),
            &request.generation.0.to_be_bytes(),
            request.algorithm.to_string().as_bytes(),
        ],
    )
}
