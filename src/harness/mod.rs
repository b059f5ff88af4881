//! Starts a host so that it finds our `claude`, behind the spending guard.

pub(crate) mod fixture;
pub mod guard;
pub mod launch;
pub(crate) mod own_home;
