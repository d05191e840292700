//! Tuning the allocator for the subcommands that serve many requests.

/// By default glibc gives a request's buffers back to the kernel, and the next request faults them
/// in again. That takes a tenth of a large request's time.
pub(crate) fn retain_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::c_int;

        unsafe extern "C" {
            safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        }
        const M_TRIM_THRESHOLD: c_int = -1;
        const M_MMAP_THRESHOLD: c_int = -3;
        /// This is more than a usual request needs at once.
        const RETAINED_BYTES: c_int = 4 << 20;

        mallopt(M_TRIM_THRESHOLD, RETAINED_BYTES);
        mallopt(M_MMAP_THRESHOLD, RETAINED_BYTES);
    }
}
