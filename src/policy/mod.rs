//! The judgements that several sources and stages share. They read the survey and the plan so far.

mod forgotten;
mod hidden;
mod mounting;
mod on_disk;
mod ownership;
mod serving;

pub use forgotten::{CONFIGURED, refuse_to_forget_configuration};
pub use hidden::{first_that_counts, runs_at_upgrades};
pub use mounting::{api_without_a_path, entries_opened_by, mount_for_serving};
pub use on_disk::refuse_keys_on_disk;
pub use ownership::{endpoint_owner, endpoint_updater, is_supplied, skipped_on, supplied, unwritable};
pub use serving::{ServedCertificate, is_served, served};
