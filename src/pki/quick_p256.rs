//! P-256 keys and signatures, on RustCrypto's constant-time arithmetic.
//!
//! Its own signer first builds a table that costs as much as seven keys, and most runs make two. Here the doublings
//! for that table are done in advance. The results are the same, as a test shows.

use std::sync::LazyLock;

use p256::elliptic_curve::ops::{Invert, Reduce};
use p256::elliptic_curve::point::AffineCoordinates;
use p256::elliptic_curve::sec1::ToSec1Point;
use p256::elliptic_curve::{Curve, Group};
use p256::{AffinePoint, FieldBytes, NistP256, NonZeroScalar, ProjectivePoint, PublicKey, Scalar};
use primeorder::{LookupTable, Radix16Decomposition, Radix16Digits};
use sha2::Sha256;

/// The hexadecimal digits of a scalar that one table serves.
const SPAN: usize = 4;

/// The coordinates of the generator times 2⁰, 2¹⁶, 2³² and so on.
const BASES: [&str; 17] = [
    "6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296\
     4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5",
    "a018366f4e91e90d8e5c643340e586b4714ab749c9052a0503e8465c6eade3c4\
     e2bbec1714110b167c6ce578349d8369d5f7284e44614f37f45c42026b26e8d0",
    "7fe36b40af22af8921656b32262c71da1ab919365c65dfb63a5a9e22185a5943\
     e697d45825b636249f09f40407dca6f174b3d5867b8af212d50d152c699ca101",
    "d8de765227b7873763de93c34d8b561cf73a835fbb8e9c71c2ebaf8017e55104\
     2fd29465be13f2d15c4c628ad1dcf924c2f73fce1940db1b2a02ef80e52e08cd",
    "0fa822bc2811aaa58492592e326e25de29493baaad651f7e90e75cb48e14db63\
     bff44ae8f5dba80d6f4ad4bcb3df188b34b1a65050fe82f5e41124545f462ee7",
    "6e29f959be28c47fae5abca185755c08346924376f5412c1d4d3d2de4351964c\
     34565d9f500f32f65052ec6cc184246def640c527a0bfb63118824bd563fd88f",
    "4a5b506612a677a657880b3a18a2e902e9a521b074ca0141a84aa9397512218e\
     eb13461ceac089f1c42604fbe1627d40626db15419e26d9d0beada7a4c4f3840",
    "224a02299eecc99a0634a786f116445779c3bb5b5501d267f0699bf9e2f2b734\
     fa41a8d29b6d22b4149a08ad871d7fff07b704b673c7afd0840f585491ec7fdf",
    "447d739beedb5e67fb982fd588c6766efc35ff7dc297eac357c84fc9d789bd85\
     2d4825ab834131eee12e9d953a4aaff73d349b95a7fae5000c7e33c972e25b32",
    "f81f5be38b8ca534e8a5c7938d18df9e0d238966f74e1a6b826fadc0523b716d\
     dc7f49329c1f06df1d56d29d380e0328660758503a878330464002f512632401",
    "8a535f566ec73617f5622df4373713269e4c35874afdf43aaee9c75df7f82f2a\
     0455c08468b08bd737e02819085a92bfcde533864c8c7669c5f9a0ac223094b7",
    "20e118564880c79cb927e3501cf2a53f030b86e3cecac60728cf1ab99076f57b\
     ff67b352ac437ef731bdc3e3fb6de9979fe0dc9b40e1b71e8583bedbada7afe6",
    "a6d39677a78492762736ff8344315fc596439591a3c6b94a6cf20ffb313728be\
     674f84749b0b881666b8babd2d27ecdf824a920c2284059bf2bab833c357f5f4",
    "55d5398d1666432b557582c99ad534580101fb06a050e62c320f09c3839bb85f\
     576e229049ff8e2d059c6a9e8ebaa72ad90d6a7f1833d9e1f7f631184fed936f",
    "68f6b8542783dfeeeb5b06e70ce08ffefd75f3fa01876bd86a703f10e895df07\
     cbe1feba92e40ce6fbc8044dfda45028cf5293d2f310bf7f90c76f8a78712655",
    "f50b99b7468810b73a5a7dcf08bd17915c08966a2ecc1e07606304b1a44e8de3\
     e2b5061e55f18f0c8789973a2dedcebbe975f18d21721e854a3f3ba6db7f3588",
    "0b197a2e1e67a44b5afb62de48adde6400b60867487cab5739912513c420924a\
     a4a03b30f39453e2566f385d67c641fc0f5f54efb8bfb340b9e53b38d1045a5f",
];

static TABLES: LazyLock<Vec<LookupTable<ProjectivePoint>>> = LazyLock::new(|| {
    let base = |digits| PublicKey::from_sec1_bytes(&hex::decode(format!("04{digits}")).ok()?).ok();
    BASES.into_iter().filter_map(base).map(|base| LookupTable::new(base.to_projective())).collect()
});

pub struct SigningKey(NonZeroScalar);

impl SigningKey {
    pub fn new(secret: &[u8]) -> Option<Self> {
        secret.try_into().ok().map(Self)
    }

    pub fn point(&self) -> Vec<u8> {
        times_generator(&self.0).to_sec1_point(false).as_bytes().into()
    }

    /// ECDSA by RFC 6979, in DER.
    pub fn sign(&self, digest: &[u8]) -> Option<Vec<u8>> {
        let mut nonce = FieldBytes::default();
        rfc6979::KGenerator::<Sha256, _>::new(&self.0.to_bytes(), digest, &[], NistP256::ORDER.as_ref())
            .fill_next_k(&mut nonce);
        let k = NonZeroScalar::from_repr(nonce).into_option()?;
        let z = Scalar::reduce(&FieldBytes::try_from(digest.get(..nonce.len())?).ok()?);
        let r = Scalar::reduce(&times_generator(&k).x());
        let signature = p256::ecdsa::Signature::from_scalars(r, *k.invert() * (z + r * *self.0)).ok()?;
        Some(signature.to_der().as_bytes().into())
    }
}

fn times_generator(scalar: &Scalar) -> AffinePoint {
    let digits = Radix16Decomposition::<Radix16Digits<NistP256>>::new(scalar);
    let mut sum = ProjectivePoint::IDENTITY;
    for place in (0..SPAN).rev() {
        // Signed digits carry into a 65th.
        for (index, table) in (place..=64).step_by(SPAN).zip(TABLES.iter()) {
            sum += table.select(digits[index]);
        }
        if place > 0 {
            sum = sum.double().double().double().double();
        }
    }
    sum.to_affine()
}

#[cfg(test)]
mod tests {
    use p256::ecdsa::signature::hazmat::PrehashSigner;

    use super::*;

    #[test]
    fn keys_and_signatures_are_rustcryptos() {
        let mut rng = fastrand::Rng::with_seed(256);
        let mut random = |length| Vec::from_iter((0..length).map(|_| rng.u8(..)));
        let edges = [Scalar::ONE, -Scalar::ONE].map(|scalar| scalar.to_bytes().to_vec());
        let patterns = [0x77, 0x80, 0x88, 0xf0].map(|byte| vec![byte; 32]);
        for secret in edges.into_iter().chain(patterns).chain([(); 200].map(|()| random(32))) {
            let (ours, theirs) =
                (SigningKey::new(&secret).unwrap(), p256::ecdsa::SigningKey::from_slice(&secret).unwrap());
            assert_eq!(ours.point(), theirs.verifying_key().to_sec1_point(false).as_bytes());
            for digest in [random(32), random(48), random(64), vec![0xff; 32]] {
                let expected: p256::ecdsa::DerSignature = theirs.sign_prehash(&digest).unwrap();
                assert_eq!(ours.sign(&digest).unwrap(), expected.as_bytes());
            }
        }
    }
}
