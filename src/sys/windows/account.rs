//! The account that runs this process.

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::{io, ptr};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, PSECURITY_DESCRIPTOR, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER,
    TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};
use windows_sys::Win32::UI::Shell::GetUserProfileDirectoryW;

use super::api::{check, from_wide, own, to_wide};

/// The profile folder in the system's list of accounts, whatever USERPROFILE says.
pub fn account_home() -> Option<PathBuf> {
    let token = own_token().ok()?;
    let mut path = [0; 1024];
    let mut length = path.len() as u32;
    // SAFETY: the call writes at most `length` units, of which the last is a zero.
    unsafe {
        let found = GetUserProfileDirectoryW(token.as_raw_handle(), path.as_mut_ptr(), &mut length);
        check(found).ok()?;
        Some(from_wide(path.as_ptr()).into())
    }
}

/// A security descriptor that admits only this user. What is made in a folder inherits it.
pub(super) struct OwnerOnly(PSECURITY_DESCRIPTOR);

impl OwnerOnly {
    pub(super) fn new() -> io::Result<Self> {
        let text = to_wide(format!("D:P(A;OICI;FA;;;{})", own_id()?));
        let mut descriptor = ptr::null_mut();
        // SAFETY: `text` ends in a zero, and the descriptor is freed in the drop.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &mut descriptor,
                ptr::null_mut(),
            )
        })?;
        Ok(OwnerOnly(descriptor))
    }

    /// The attributes point into `self`.
    pub(super) fn attributes(&self) -> SECURITY_ATTRIBUTES {
        SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: self.0,
            bInheritHandle: 0,
        }
    }
}

impl Drop for OwnerOnly {
    fn drop(&mut self) {
        // SAFETY: the system allocated it for us.
        unsafe { LocalFree(self.0) };
    }
}

/// The user's security identifier, such as `S-1-5-21-…`.
fn own_id() -> io::Result<String> {
    let token = own_token()?;
    // A `TOKEN_USER`, and after it the identifier, which has at most 68 bytes.
    let mut buffer = [0_u64; 16];
    let mut length = 0;
    let mut text = ptr::null_mut();
    // SAFETY: `buffer` is aligned for a `TOKEN_USER`, and `text` is copied before it is freed.
    unsafe {
        check(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            buffer.as_mut_ptr().cast(),
            size_of_val(&buffer) as u32,
            &mut length,
        ))?;
        let user = &*buffer.as_ptr().cast::<TOKEN_USER>();
        check(ConvertSidToStringSidW(user.User.Sid, &mut text))?;
        let id = from_wide(text);
        LocalFree(text.cast());
        Ok(id.to_string_lossy().into())
    }
}

fn own_token() -> io::Result<OwnedHandle> {
    let mut token = ptr::null_mut();
    // SAFETY: the call opens a new handle.
    unsafe {
        check(OpenProcessToken(
            GetCurrentProcess(),
            TOKEN_QUERY,
            &mut token,
        ))?;
        own(token)
    }
}
