//! Conversions between the Windows API and Rust's types.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE, WIN32_ERROR};
use windows_sys::core::BOOL;

/// The result of a call that returns zero when it fails.
pub(super) fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// The result of a call that opens a handle.
///
/// # Safety
///
/// Nothing else may own `handle`.
pub(super) unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it is open, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

pub(super) fn has_code(error: &io::Error, code: WIN32_ERROR) -> bool {
    error.raw_os_error() == Some(code as i32)
}

/// UTF-16 that ends in a zero.
pub(super) fn to_wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// Reads UTF-16 up to its zero.
///
/// # Safety
///
/// `text` must be readable up to a zero.
pub(super) unsafe fn from_wide(text: *const u16) -> OsString {
    // SAFETY: nothing is read past the zero.
    let units = (0..).map(|position| unsafe { *text.add(position) });
    OsString::from_wide(&units.take_while(|unit| *unit != 0).collect::<Vec<_>>())
}
