//! Lets a test binary be the fake.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Error;

static ENABLED: AtomicBool = AtomicBool::new(false);

/// Lets this test binary be the fake. Put it once at the top level of each test crate.
///
/// A dev-dependency brings no binary, so the fake is the test binary under the name `claude`. The
/// macro adds a hook that notices the name before the test harness starts.
#[macro_export]
macro_rules! enable_fake {
    () => {
        $crate::testing::__ctor! {
            #[ctor(unsafe)]
            fn claude_cassette_enable_fake() {
                $crate::testing::__before_main();
            }
        }
    };
}

/// The hook of [`enable_fake!`].
pub fn before_main() {
    ENABLED.store(true, Relaxed);
    crate::entry::take_over_if_called_as_claude();
}

/// Without the hook, a call of `claude` would run the tests again.
pub(super) fn require() -> Result<(), Error> {
    if ENABLED.load(Relaxed) {
        Ok(())
    } else {
        Err(Error::NotEnabled)
    }
}
