//! What every backend does alike.

/// Makes four tests of each function that takes a [`Rig`](crate::Rig), one for each backend.
macro_rules! on_every_backend {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn embedded() {
                super::$test(&crate::Rig::embedded());
            }

            #[cfg(feature = "shared-store")]
            #[test]
            #[ignore = "needs .ci/services"]
            fn postgres_and_s3() {
                super::$test(&crate::Rig::s3());
            }

            #[cfg(feature = "shared-store")]
            #[test]
            #[ignore = "needs .ci/services"]
            fn postgres_and_files() {
                super::$test(&crate::Rig::files());
            }

            #[cfg(feature = "shared-store")]
            #[test]
            #[ignore = "needs .ci/services"]
            fn pgbouncer_and_files() {
                super::$test(&crate::Rig::pooled());
            }
        }
    )*};
}

mod guard;
mod originals;
