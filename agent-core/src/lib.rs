//! The spoke reconciler for ManifestWorks.
