//! The expression engines and admission rules for ManifestWorks.
