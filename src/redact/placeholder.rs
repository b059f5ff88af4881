//! What stands in a cassette for what was taken out.

/// Every placeholder starts with this.
pub const PREFIX: &str = "<cassette:";

/// A key, token or password.
pub const SECRET: &str = "<cassette:secret>";

/// The account's e-mail address.
pub const EMAIL: &str = "<cassette:email>";

/// The account's organisation.
pub const ORGANIZATION: &str = "<cassette:organization>";

/// The placeholders of one folder. The fake puts the live folder in their place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Folder {
    /// For the path.
    pub path: &'static str,
    /// For its [`dashed`] form.
    pub dashed: &'static str,
}

/// The working folder.
pub const CWD: Folder = Folder { path: "<cassette:cwd>", dashed: "<cassette:cwd-dashed>" };

/// The home folder.
pub const HOME: Folder = Folder { path: "<cassette:home>", dashed: "<cassette:home-dashed>" };

/// The scratch TMPDIR of an offline run.
pub const TEMP: Folder = Folder { path: "<cassette:temp>", dashed: "<cassette:temp-dashed>" };

/// A path as the CLI names a project's folder: a dash for each UTF-16 unit that is no letter or digit.
pub fn dashed(path: &str) -> String {
    let keep = |unit: u16| {
        u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from)
    };
    path.encode_utf16().map(keep).collect()
}
