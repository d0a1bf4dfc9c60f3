//! Replaces each adopted certificate and key wherever it occurs, keeping the text around it.

use std::collections::HashMap;

use super::{Replacements, stores};
use crate::context::Context;
use crate::finding::Result;
use crate::pki::Identity;
use crate::plan::{Block, Content, Piece, Plan, Source};
use crate::survey::{Item, Location, Part, Pem};
use crate::yaml::Node;

pub fn all<'a>(cx: &Context<'_, 'a>, replacements: &Replacements<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    for value in cx.survey.inventory.values.iter().filter(|value| !cx.skips(&value.object)) {
        let store = stores::rewrite(cx, value, replacements);
        let content = store.unwrap_or_else(|| rewrite(&value.parts, value.node, replacements));
        let Some(first) = content.identities().next() else { continue };
        match &value.location {
            Location::Entry(store, name) => {
                let source = plan.certificates.get(first).map_or(Source::Helm, |issuance| issuance.source);
                plan.stores.write(store, name, content, source, &value.place())?;
            }
            Location::Bundle(endpoint) => plan.endpoints.set_bundle(*endpoint, content),
            Location::Field => plan.objects.set_pem_field(value.object, value.node, content),
        }
    }
    Ok(())
}

fn rewrite<'a>(parts: &[Part], node: Node<'a>, replacements: &Replacements<'_, 'a>) -> Content {
    let mut pieces = Vec::new();
    // The certificates written since the last text: one list of PEM blocks holds each only once.
    let mut list: Vec<Identity> = Vec::new();
    let mut line_end = "\n";
    for part in parts {
        let verbatim = || Piece::Verbatim(part.clone());
        match part {
            Part::Text(text) => {
                list.retain(|_| text == line_end.as_bytes() || text.trim_ascii().is_empty());
                pieces.push(verbatim());
            }
            Part::Base64(inner) => pieces.push(Piece::Base64(rewrite(inner, node, replacements))),
            Part::Pkcs12(..) => pieces.push(verbatim()),
            Part::Der(item, _) => pieces.push(match replacements.key(item) {
                Some(Block::Key(identity, encoding)) => Piece::DerKey(identity, encoding),
                _ => verbatim(),
            }),
            Part::Pem(Pem { item, separator, .. }) => {
                line_end = separator;
                let pem = |block| Piece::Pem(block, separator.clone());
                let Some(mut identities) = replacements.certificate(item, node) else {
                    pieces.push(replacements.key(item).map_or_else(verbatim, pem));
                    continue;
                };
                identities.retain(|identity| !list.contains(identity));
                if identities.is_empty() {
                    pieces.pop_if(|last| matches!(last, Piece::Verbatim(Part::Text(_))));
                }
                for (index, identity) in identities.into_iter().enumerate() {
                    pieces.extend((index > 0).then(|| Piece::text(separator)));
                    pieces.push(pem(Block::Certificate(identity)));
                    list.push(identity);
                }
            }
        }
    }
    Content(pieces)
}

impl<'a> Replacements<'_, 'a> {
    fn certificate(&self, item: &Item, node: Node<'a>) -> Option<Vec<Identity>> {
        let certificate = item.certificate()?;
        let local: &HashMap<(Node, &_), _> = &self.local;
        local.get(&(node, certificate)).cloned().or_else(|| Some(vec![*self.certificates.get(certificate)?]))
    }

    fn key(&self, item: &Item) -> Option<Block> {
        let Item::Key(key, encoding) = item else { return None };
        Some(Block::Key(*self.keys.get(key.public())?, *encoding))
    }
}
