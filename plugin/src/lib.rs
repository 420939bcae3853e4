//! kubectl work: author, inspect and debug ManifestWorks.
