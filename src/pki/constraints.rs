//! Name constraints (RFC 5280, section 4.2.1.10): the names that a CA may sign certificates for.

use der::asn1::OctetString;
use ipnet::IpNet;
use x509_cert::ext::pkix::constraints::name::GeneralSubtree;
use x509_cert::ext::pkix::name::GeneralName;

use super::alt_name::{AltName, ascii, ip_address};
use super::error::Error;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NameConstraints {
    pub critical: bool,
    pub permitted: Vec<Subtree>,
    pub excluded: Vec<Subtree>,
}

impl NameConstraints {
    /// A name must lie in no excluded subtree, and in a permitted one if there is any of its kind.
    pub fn permits(&self, name: &AltName) -> bool {
        let mut permitted = self.permitted.iter().filter_map(|subtree| subtree.holds(name)).peekable();
        let is_excluded = |subtree: &Subtree| subtree.holds(name) == Some(true) || subtree.is_reached_by_wildcard(name);
        (permitted.peek().is_none() || permitted.any(|holds| holds)) && !self.excluded.iter().any(is_excluded)
    }

    pub(super) fn len(&self) -> usize {
        self.permitted.len() + self.excluded.len()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subtree {
    Dns(String),
    IpRange(IpNet),
    Email(String),
    Uri(String),
}

impl Subtree {
    pub fn ip_range(cidr: &str) -> Result<Subtree, Error> {
        cidr.parse()
            .map(|range: IpNet| Subtree::IpRange(range.trunc()))
            .map_err(|_| Error::new(format!("{cidr:?} is no IP range; write it like 10.0.0.0/8")))
    }

    /// `None` if the name is of another kind.
    fn holds(&self, name: &AltName) -> Option<bool> {
        Some(match (self, name) {
            (Subtree::Dns(domain), AltName::Dns(host)) => is_within(host, domain),
            (Subtree::IpRange(range), AltName::Ip(address)) => range.contains(address),
            (Subtree::Uri(domain), AltName::Uri(uri)) => uri_host(uri).is_some_and(|host| is_within(host, domain)),
            (Subtree::Email(subtree), AltName::Email(address)) => {
                address.rsplit_once('@').is_some_and(|(user, host)| match subtree.rsplit_once('@') {
                    Some((only_user, only_host)) => user == only_user && host.eq_ignore_ascii_case(only_host),
                    None => is_within(host, subtree),
                })
            }
            _ => return None,
        })
    }

    /// Whether a wildcard name matches this domain: excluding `a.example.com` also refuses `*.example.com`.
    fn is_reached_by_wildcard(&self, name: &AltName) -> bool {
        matches!(self, Subtree::Dns(domain) if matches!(name, AltName::Dns(_)) && name.covers(domain))
    }

    pub(super) fn encode(&self) -> Result<GeneralSubtree, Error> {
        let base = match self {
            Subtree::Dns(domain) => GeneralName::DnsName(ascii(domain)?),
            Subtree::Email(address) => GeneralName::Rfc822Name(ascii(address)?),
            Subtree::Uri(domain) => GeneralName::UniformResourceIdentifier(ascii(domain)?),
            Subtree::IpRange(range) => GeneralName::IpAddress(OctetString::new(match range {
                IpNet::V4(range) => [range.network().octets(), range.netmask().octets()].concat(),
                IpNet::V6(range) => [range.network().octets(), range.netmask().octets()].concat(),
            })?),
        };
        Ok(GeneralSubtree { base, minimum: 0, maximum: None })
    }

    /// `None` for a kind of subtree that Go does not know either.
    pub(super) fn decode(subtree: &GeneralSubtree) -> Option<Subtree> {
        match &subtree.base {
            GeneralName::DnsName(domain) => Some(Subtree::Dns(domain.to_string())),
            GeneralName::Rfc822Name(address) => Some(Subtree::Email(address.to_string())),
            GeneralName::UniformResourceIdentifier(domain) => Some(Subtree::Uri(domain.to_string())),
            GeneralName::IpAddress(octets) => {
                let (network, mask) = octets.as_bytes().split_at(octets.as_bytes().len() / 2);
                IpNet::with_netmask(ip_address(network)?, ip_address(mask)?).ok().map(Subtree::IpRange)
            }
            _ => None,
        }
    }
}

/// A domain holds itself and all below it; with a leading dot, only what is below it.
fn is_within(host: &str, domain: &str) -> bool {
    let (host, domain) = (host.to_ascii_lowercase(), domain.to_ascii_lowercase());
    domain.is_empty()
        || host.strip_suffix(&domain).is_some_and(|rest| match domain.starts_with('.') {
            true => !rest.is_empty(),
            false => rest.is_empty() || rest.ends_with('.'),
        })
}

pub(super) fn uri_host(uri: &str) -> Option<&str> {
    let authority = uri.split_once("://")?.1.split(['/', '?', '#']).next()?;
    authority.rsplit('@').next()?.split(':').next()
}
