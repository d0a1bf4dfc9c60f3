//! Lossless YAML: a stream is read into trees that remember where each node stands, and edits are spliced into its text.
//!
//! Reading goes `split` → `skim` → `parse` → `build` and gives a `tree`, seen through [`Node`]. Editing goes [`Edits`] →
//! `splice` → `join`, and ends by reading the changed documents again. Scalars are typed as YAML 1.1 types them.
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

mod build;
mod edits;
mod error;
mod join;
mod layout;
mod list;
mod node;
mod parse;
mod repair;
mod scalar;
mod skim;
mod splice;
mod split;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod tree;
mod write;

pub use edits::Edits;
pub use error::Error;
pub use node::Node;
pub use stream::Stream;
pub use write::to_string;
