//! The account that runs this process.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;

/// The home folder in the system's list of accounts, whatever HOME says.
pub fn account_home() -> Option<PathBuf> {
    let mut entry = MaybeUninit::<libc::passwd>::uninit();
    let mut texts = vec![0; 16 << 10];
    let mut found = ptr::null_mut();
    // SAFETY: `found` is null or points to `entry`, whose texts are in `texts`. Both outlive this block.
    let home = unsafe {
        let user = libc::getuid();
        libc::getpwuid_r(
            user,
            entry.as_mut_ptr(),
            texts.as_mut_ptr(),
            texts.len(),
            &mut found,
        );
        CStr::from_ptr(found.as_ref()?.pw_dir)
    };
    Some(OsStr::from_bytes(home.to_bytes()).into())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn it_is_the_one_that_the_shell_finds() {
        let mut shell = Command::new("sh");
        let printed = shell
            .args(["-c", "eval printf %s ~$(id -un)"])
            .output()
            .unwrap();
        let expected = String::from_utf8(printed.stdout).unwrap();
        // The shell leaves the word as it is for a user who has no entry.
        let expected = expected.starts_with('/').then(|| expected.into());
        assert_eq!(super::account_home(), expected);
    }
}
