//! The hub process: admission, conversion, certificates and TTL clean-up.
