//! From the seed to private keys.

use zeroize::Zeroizing;

use super::algorithm::Algorithm;
use super::error::Error;
use super::hints::Hints;
use super::identity::{Generation, Identity, Install};
use super::keygen;
use super::private_key::PrivateKey;
use super::seed::Seed;
use crate::parallel;

/// Up to this many keys, starting threads costs more time than it saves.
const MOST_KEYS_ON_ONE_THREAD: usize = 16;
/// The same for RSA keys that have hints. A search for primes starts threads of its own.
const MOST_RSA_KEYS_ON_ONE_THREAD: usize = 2;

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
    hints: Option<&dyn Hints>,
) -> Result<Vec<PrivateKey>, Error> {
    let derive = |request: &KeyRequest| keygen::generate(request.algorithm, &*key_seed(install, request)?, hints);
    let rsa_keys = requests.iter().filter(|request| request.algorithm.is_rsa()).count();
    let is_much_work = requests.len() > MOST_KEYS_ON_ONE_THREAD || rsa_keys > MOST_RSA_KEYS_ON_ONE_THREAD;
    parallel::map(is_much_work, requests, derive).into_iter().collect()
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
