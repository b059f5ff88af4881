//! The names of signals in a cassette, which may have been recorded on another platform.

/// The signals of Linux, macOS, the BSDs and Windows.
const NAMES: &str = "ABRT ALRM BREAK BUS CHLD CLD CONT EMT FPE HUP ILL INFO INT IO IOT KILL LIBRT LOST \
    PIPE POLL PROF PWR QUIT RTMAX RTMIN SEGV STKFLT STOP SYS TERM THR TRAP TSTP TTIN TTOU URG USR1 USR2 \
    VTALRM WINCH XCPU XFSZ";

/// Whether some platform has this signal. One without a name has its number, as in `SIG34`.
pub fn is_signal_name(name: &str) -> bool {
    let Some(rest) = name.strip_prefix("SIG") else {
        return false;
    };
    rest.parse::<std::num::NonZeroU8>().is_ok() || NAMES.split(' ').any(|known| known == rest)
}
