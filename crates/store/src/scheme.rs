//! Recognising the URL of a shared store, which a build without that feature must do too.

/// Whether a URL with this scheme names a shared store.
pub fn is_postgres(scheme: &str) -> bool {
    let scheme = scheme.trim();
    scheme.eq_ignore_ascii_case("postgres") || scheme.eq_ignore_ascii_case("postgresql")
}
