//! Puts running certificates into planned contents, block by block, so that the text around them stays as planned.

use std::collections::{HashMap, HashSet};

use super::trees::OldPair;
use crate::pki::{Certificate, Identity, KeyEncoding, PrivateKey};
use crate::plan::{Block, Content, Piece, Plan};
use crate::survey::{Item, Part, Pem, Survey, items_in};

/// The running CAs that stand beside each anchor.
pub type OldCas<'s> = HashMap<Block, Vec<&'s Certificate>>;

#[derive(Default)]
pub struct Overlap<'s> {
    held: HashMap<Identity, Held<'s>>,
    /// The anchors that sign nothing yet.
    announced: HashSet<Block>,
}

/// A running pair that stays in place of a planned one.
struct Held<'s> {
    chain: Vec<&'s Certificate>,
    key: &'s PrivateKey,
    encoding: KeyEncoding,
    /// The planned chain, which the running one replaces as a whole.
    planned: Vec<Block>,
}

impl<'s> Overlap<'s> {
    pub fn hold(&mut self, plan: &Plan, live: &'s Survey, old: &OldPair<'s, '_>) {
        let (leaf, key) = (old.pair.leaf, old.pair.key);
        let items = live.inventory.holders(key.public()).flat_map(|value| items_in(&value.parts));
        let mut encodings = items.filter_map(|item| match item {
            Item::Key(held, encoding) if held.public() == key.public() => Some(*encoding),
            _ => None,
        });
        let intermediates = old.pair.chain().iter().skip(1).filter(|ca| *ca.issuer() != ca.profile().subject);
        let held = Held {
            chain: [leaf].into_iter().chain(intermediates).collect(),
            key,
            encoding: encodings.next().unwrap_or(KeyEncoding::Pkcs8),
            planned: plan.certificates.chain(old.identity),
        };
        self.held.insert(old.identity, held);
    }

    /// Some programs, such as `keytool -import`, read only the first certificate of a bundle.
    pub fn put_behind_old_cas(&mut self, anchor: &Block) {
        self.announced.insert(anchor.clone());
    }

    /// The running CAs that stand before an anchor, and those that stand behind it.
    fn around(&self, anchor: &Block, old_cas: &OldCas) -> (Vec<Block>, Vec<Block>) {
        let old = old_cas.get(anchor).into_iter().flatten().map(supplied).collect();
        if self.announced.contains(anchor) { (old, Vec::new()) } else { (Vec::new(), old) }
    }

    /// `is_retiring` names the CAs that stay beside an anchor only if `old_cas` has them.
    pub fn apply(&self, content: &Content, old_cas: &OldCas, is_retiring: &dyn Fn(&Certificate) -> bool) -> Content {
        let mut list = List::default();
        let mut replaced: &[Block] = &[];
        for piece in &content.0 {
            match piece {
                Piece::Base64(inner) => list.other(Piece::Base64(self.apply(inner, old_cas, is_retiring))),
                Piece::Pkcs12(inner, password) => {
                    list.other(Piece::Pkcs12(self.apply(inner, old_cas, is_retiring), password.clone()))
                }
                Piece::Verbatim(Part::Text(text)) => list.text(text),
                Piece::DerKey(identity, encoding) => {
                    list.other(self.held.get(identity).map_or(piece.clone(), |held| {
                        Piece::Verbatim(Part::Der(
                            Item::Key(held.key.clone(), *encoding),
                            held.key.der(*encoding).to_vec().into(),
                        ))
                    }))
                }
                Piece::Pem(Block::Key(identity, _), separator) => {
                    list.other(self.held.get(identity).map_or(piece.clone(), |held| {
                        Piece::Verbatim(Part::pem(Item::Key(held.key.clone(), held.encoding), separator))
                    }));
                }
                Piece::Pem(block, separator) => {
                    let held = block.identity().and_then(|identity| self.held.get(&identity));
                    let running = held.iter().flat_map(|held| &held.chain);
                    let is_anchor = old_cas.contains_key(block);
                    if !is_anchor && list.is_open() && (replaced.contains(block) || held.is_some()) {
                        // An intermediate goes with the leaf before it, held or not.
                        list.blocks(Vec::from_iter((!replaced.contains(block)).then(|| block.clone())), separator);
                        continue;
                    }
                    replaced = held.map_or(&[], |held| &held.planned);
                    let own = (held.is_none() || is_anchor).then(|| block.clone());
                    let (before, behind) = self.around(block, old_cas);
                    list.blocks(running.map(supplied).chain(before).chain(own).chain(behind).collect(), separator);
                }
                Piece::Verbatim(Part::Pem(Pem { item: Item::Certificate(certificate), separator, .. })) => {
                    let block = supplied(&certificate);
                    let (before, behind) = self.around(&block, old_cas);
                    if !before.is_empty() {
                        list.blocks(before.into_iter().chain([block]).collect(), separator);
                    } else if !old_cas.contains_key(&block) && !old_cas.is_empty() && is_retiring(certificate) {
                        list.blocks(Vec::new(), separator);
                    } else {
                        list.verbatim(block, piece.clone(), separator);
                        behind.into_iter().for_each(|ca| list.block(ca, separator));
                    }
                }
                Piece::Verbatim(_) => list.other(piece.clone()),
            }
        }
        Content(list.pieces)
    }
}

fn supplied(certificate: &&Certificate) -> Block {
    Block::Supplied((*certificate).clone())
}

/// The pieces so far. A run of certificates with only line ends between them holds each certificate once.
#[derive(Default)]
struct List {
    pieces: Vec<Piece>,
    run: Vec<Block>,
    separator: String,
    /// The first block of a run was dropped, so the line end after it goes too.
    skips_gap: bool,
}

impl List {
    fn is_open(&self) -> bool {
        !self.run.is_empty()
    }

    fn other(&mut self, piece: Piece) {
        self.run.clear();
        self.pieces.push(piece);
    }

    fn text(&mut self, text: &[u8]) {
        let is_gap = text == self.separator.as_bytes() || text.trim_ascii().is_empty();
        self.run.retain(|_| is_gap);
        if !(std::mem::take(&mut self.skips_gap) && is_gap) {
            self.pieces.push(Piece::Verbatim(Part::Text(text.into())));
        }
    }

    /// Writes these in the place of one block.
    fn blocks(&mut self, mut blocks: Vec<Block>, separator: &str) {
        blocks.retain(|block| !self.run.contains(block));
        self.separator = separator.into();
        if blocks.is_empty() && self.is_open() {
            self.pieces.pop_if(|last| matches!(last, Piece::Verbatim(Part::Text(_))));
        }
        self.skips_gap = blocks.is_empty() && !self.is_open();
        blocks.into_iter().for_each(|block| self.block(block, separator));
    }

    fn block(&mut self, block: Block, separator: &str) {
        if !self.run.contains(&block) {
            let follows_a_block = self.is_open() && !matches!(self.pieces.last(), Some(Piece::Verbatim(Part::Text(_))));
            self.pieces.extend(follows_a_block.then(|| Piece::text(separator)));
            self.verbatim(block.clone(), Piece::Pem(block, separator.into()), separator);
        }
    }

    fn verbatim(&mut self, block: Block, piece: Piece, separator: &str) {
        self.separator = separator.into();
        self.run.push(block);
        self.pieces.push(piece);
    }
}
