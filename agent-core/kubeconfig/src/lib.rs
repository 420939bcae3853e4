//! Kubeconfigs, read as kubectl reads them, for the plugin and the servers alike.
//!
//! [`read`] the files, make the [`config`] of a context, [`log_in`], and dial with [`connectors`].

mod connector;
mod credentials;
mod files;
mod proxy;
mod server;
mod tls;

pub use self::connector::{Connector, connectors};
pub use self::credentials::log_in;
pub use self::files::read;
pub use self::server::config;
pub use self::tls::explained;
