//! Helm's CLI as a host: its call, a second render, its stored revisions, and the decision about one render.

mod call;
mod deploy;
mod dry_run;
mod flags;
mod namespace;
mod parent;
mod program;
pub mod relay;
mod release;
mod rollback;
mod rotation;
mod second_render;
mod seed;
mod takeover;

pub use call::{Call, DryRun, OwnOption, Verb};
pub use deploy::{Decision, Deploy, SecondRender};
pub use program::{Helm, Revision, STAND_IN, Settings};
pub use release::Target;
pub use takeover::Flag;
