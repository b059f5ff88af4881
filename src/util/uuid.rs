//! The ids of sessions and events.

use uuid::Builder;
use uuid::fmt::Hyphenated;

/// A random version 4 UUID. An id is no secret, so `fastrand` does, and it needs no system call.
pub fn new_uuid() -> String {
    let random = fastrand::u128(..).to_le_bytes();
    Builder::from_random_bytes(random).into_uuid().to_string()
}

/// Whether `text` is a UUID with hyphens, which is the only form that the CLI takes.
pub fn is_uuid(text: &str) -> bool {
    text.parse::<Hyphenated>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::{is_uuid, new_uuid};

    #[test]
    fn a_new_id_is_random_and_of_version_4() {
        let id = new_uuid();
        assert!(is_uuid(&id));
        assert_eq!(&id[14..15], "4");
        assert_ne!(id, new_uuid());
    }

    #[test]
    fn only_the_hyphenated_form_is_a_uuid() {
        let id = "0a1b2c3d-0000-0000-0000-00000000abcd";
        assert!(is_uuid(id));
        assert!(is_uuid(&id.to_uppercase()));
        for other in [
            id.replace('-', ""),
            id.replace('a', "g"),
            id.replacen("d-", "-d", 1),
            id.replacen("0a", "é", 1),
            format!("{{{id}}}"),
            format!("urn:uuid:{id}"),
            format!("{id}\n"),
            String::new(),
        ] {
            assert!(!is_uuid(&other), "{other}");
        }
    }
}
