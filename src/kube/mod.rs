//! Typed, read-only views of Kubernetes objects, and the indexes that link them. Knows nothing of certificates.

mod admission;
mod container;
mod endpoint;
mod kind;
mod mentions;
mod namespace;
mod object;
mod objects;
mod rbac;
mod rollout;
mod selector;
mod service;
mod store;
mod waiting;
mod workload;
mod workloads;

pub use admission::{CrdSpecs, Creation};
pub use container::{Container, Mount, Setting, command_line};
pub use endpoint::{Endpoint, Route};
pub use kind::Kind;
pub use mentions::Mentions;
pub use object::{Object, Ref};
pub use objects::{Objects, parse, read};
pub use rbac::{Binding, Grant, Rbac, Rule};
pub use rollout::{Pending, Pods, has_ended, restart_hash};
pub use selector::selects;
pub use service::{Backend, Service};
pub use store::{Store, StoreKind, decode_base64, encode_base64};
pub use workload::{Access, OWN_VOLUME, Use, Volume, VolumeSource, Workload};
pub use workloads::{WorkloadId, Workloads};
