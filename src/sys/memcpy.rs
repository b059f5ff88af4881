//! The `memcpy` of the static build for x86-64. `build.rs` has the linker use it in place of musl's,
//! which moves the bytes at both ends of a block one by one, and took up to a quarter of a replay.

#![allow(unsafe_code)]

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    // SAFETY: a caller of `memcpy` promises two valid blocks of this length that do not overlap.
    unsafe {
        std::arch::asm!(
            "rep movsb",
            inout("rdi") to => _,
            inout("rsi") from => _,
            inout("rcx") length => _,
            options(nostack, preserves_flags),
        );
    }
    to
}
