//! Lossless YAML: a stream is read into trees that remember where each node stands, and edits are spliced into its text.
//!
//! To read, `split` cuts the stream into documents and `parse` turns each into a `tree`, which callers see through
//! [`Node`]. To edit, callers collect [`Edits`], `splice` turns them into changes of the text, `join` puts the documents
//! together, and the changed ones are parsed again.
//!
//! The aim is to read what Helm and kubectl read. They use go-yaml v2, which follows YAML 1.1, so where that differs
//! from the specification, go-yaml wins. Section numbers in comments are those of YAML 1.2.2.
//!
//! An *opaque* key is one whose value the caller never reads, such as a CRD's schema. Such values are skipped.
//!
//! ```
//! use certwire::yaml::{Edits, Stream};
//!
//! let stream = Stream::parse("mode: 0400 # octal\n", None, &[])?;
//! let mut edits = Edits::default();
//! for root in stream.roots() {
//!     assert_eq!(root.get("mode").int(), Some(256));
//!     edits.set(root, &["labels", "ready"], "no".into());
//! }
//! assert_eq!(stream.edited(&edits)?.to_string(), "mode: 0400 # octal\nlabels:\n  ready: \"no\"\n");
//! # Ok::<(), certwire::yaml::Error>(())
//! ```

// A module imports only from those above it.

// Text, and the data that describes it.
mod scalar;
mod text;
mod tree;

mod error;

// Reading.
mod context;
mod cut;
mod skim;
mod split;

mod build;
mod repair;

mod parse;

mod list;

// Looking at what was read.
mod document;
mod node;

// Editing.
mod edits;
mod write;

mod layout;

mod reuse;
mod splice;

mod join;

// The entry point.
mod stream;

#[cfg(test)]
mod tests;

pub use edits::Edits;
pub use error::Error;
pub use node::Node;
pub use stream::Stream;
pub use write::to_string;
