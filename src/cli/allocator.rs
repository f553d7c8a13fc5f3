//! Keeps the memory of a process that runs for long close to what it uses.
#![allow(unsafe_code, reason = "it calls the C library")]

/// glibc's own first value of `M_MMAP_THRESHOLD`.
#[cfg(target_env = "gnu")]
const OWN_MAPPING_FROM_BYTES: libc::c_int = 128 * 1024;

/// Left alone, glibc raises the size from which a block gets a mapping of its own, and each thread then keeps up to
/// 64 MiB that it has freed. Setting that size stops this. See mallopt(3).
pub fn give_back_large_blocks() {
    #[cfg(target_env = "gnu")]
    // SAFETY: It takes two integers, and the lock of the allocator's main arena.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, OWN_MAPPING_FROM_BYTES);
    }
}
