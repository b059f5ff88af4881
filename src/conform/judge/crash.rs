//! Tells a host that crashed from one that reported a failure.
//!
//! A signal or a panic is a crash. So is an uncaught exception of a kind that no program raises to
//! report a failure. Any other uncaught exception may be meant, as a script's `raise` often is.

use crate::sys::Exit;

/// The signals with which the system ends a program for a fault of its own.
const FAULT_SIGNALS: [&str; 7] = [
    "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV", "SIGSYS", "SIGTRAP",
];

/// The exit codes with which Windows does the same. The last is that of `abort`.
const FAULT_CODES: [(i64, &str); 6] = [
    (0xC000_0005, "an access violation"),
    (0xC000_001D, "an illegal instruction"),
    (0xC000_0094, "a division by zero"),
    (0xC000_00FD, "a stack overflow"),
    (0xC000_0374, "a corrupt heap"),
    (0xC000_0409, "a fatal error"),
];

/// The exceptions of Python, JavaScript and the JVM that mean a mistake in the program.
const PROGRAMMING_ERRORS: [&str; 18] = [
    "ArrayIndexOutOfBoundsException",
    "AttributeError",
    "BrokenPipeError",
    "ClassCastException",
    "IndexError",
    "JSONDecodeError",
    "KeyError",
    "NameError",
    "NullPointerException",
    "RangeError",
    "RecursionError",
    "ReferenceError",
    "SyntaxError",
    "TypeError",
    "UnboundLocalError",
    "UnicodeDecodeError",
    "UnicodeEncodeError",
    "ZeroDivisionError",
];

/// An ending that is not orderly, with the words that show it.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Disorder {
    Crash(String),
    UncaughtError(String),
}

/// `cli_exits` are those of the host's calls. A host may pass one of them on.
pub(super) fn disorder(exit: &Exit, stderr: &str, cli_exits: &[&Exit]) -> Option<Disorder> {
    let code = exit.shell_code();
    if code == 0 {
        return None;
    }
    // A shell that wraps the host reports its signal as a code.
    let has_code = |name: &&str| Exit::Signal(name.to_string()).shell_code() == code;
    let is_passed_on = cli_exits.iter().any(|own| own.shell_code() == code);
    if !is_passed_on {
        if let Some(name) = FAULT_SIGNALS.into_iter().find(has_code) {
            return Some(Disorder::Crash(format!("killed by {name}")));
        }
        let is_its_code = |(fault, _): &(i64, &str)| *exit == Exit::Code(*fault);
        if let Some((_, fault)) = FAULT_CODES.into_iter().find(is_its_code) {
            return Some(Disorder::Crash(format!("ended by {fault}")));
        }
        if *exit == Exit::Signal("SIGPIPE".into()) {
            return Some(Disorder::Crash(exit.to_string()));
        }
    }
    let lines: Vec<&str> = stderr.trim_end().lines().collect();
    if let Some(line) = panic_line(&lines) {
        return Some(Disorder::Crash(line.into()));
    }
    let line = uncaught_in_python(&lines)
        .or_else(|| uncaught_in_node(&lines))
        .or_else(|| uncaught_in_jvm(&lines))?;
    if is_programming_error(line) {
        Some(Disorder::Crash(line.into()))
    } else {
        Some(Disorder::UncaughtError(line.into()))
    }
}

/// The line in which Rust or Go reports a panic, or Node an `error` event with no listener.
fn panic_line<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let has_goroutines = lines.iter().any(|line| line.starts_with("goroutine "));
    lines.iter().copied().find(|line| {
        line.starts_with("thread '") && line.contains(" panicked at ")
            || line.starts_with("panic: ") && has_goroutines
            || line.ends_with("// Unhandled 'error' event")
    })
}

/// The exception of a traceback that ends the output. One that was logged has more after it.
fn uncaught_in_python<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let header = lines
        .iter()
        .rposition(|line| *line == "Traceback (most recent call last):")?;
    let (last, frames) = lines[header + 1..].split_last()?;
    frames
        .iter()
        .all(|frame| frame.starts_with(' '))
        .then_some(*last)
}

/// Node and Bun print their version only after an exception that ends them.
fn uncaught_in_node<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let footer = lines
        .iter()
        .rposition(|line| line.starts_with("Node.js v") || line.starts_with("Bun v"))?;
    let is_headline = |line: &&str| exception_name(line).to_lowercase().ends_with("error");
    let headline = lines[..footer].iter().copied().rfind(is_headline);
    Some(headline.unwrap_or(lines[footer]))
}

fn uncaught_in_jvm<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let mut lines = lines.iter();
    lines.find_map(|line| line.strip_prefix("Exception in thread \"main\" "))
}

/// The class in a line such as `json.decoder.JSONDecodeError: Expecting value`.
fn exception_name(line: &str) -> &str {
    let class = line.split([':', ' ']).next().unwrap_or_default();
    class.rsplit('.').next().unwrap_or_default()
}

fn is_programming_error(line: &str) -> bool {
    PROGRAMMING_ERRORS.contains(&exception_name(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACEBACK: &str =
        "Traceback (most recent call last):\n  File \"a.py\", line 1\n    f()\n";

    /// `Some(true)` for a crash, and `Some(false)` for an uncaught error.
    fn is_crash(exit: Exit, stderr: &str) -> Option<bool> {
        let found = disorder(&exit, stderr, &[&Exit::Signal("SIGBUS".into())])?;
        Some(matches!(found, Disorder::Crash(_)))
    }

    #[test]
    fn a_fault_signal_is_a_crash_unless_it_is_the_clis() {
        let signal = |name: &str| Exit::Signal(name.into());
        assert_eq!(is_crash(signal("SIGSEGV"), ""), Some(true));
        assert_eq!(is_crash(Exit::Code(134), ""), Some(true));
        assert_eq!(is_crash(Exit::Code(0xC000_0005), ""), Some(true));
        assert_eq!(is_crash(Exit::Code(5), ""), None);
        assert_eq!(is_crash(signal("SIGBUS"), ""), None);
        assert_eq!(is_crash(signal("SIGTERM"), ""), None);
    }

    #[test]
    fn stderr_tells_a_crash_from_a_report() {
        let node =
            |headline: &str| format!("a.js:1\n^\n\n{headline}\n    at f\n\nNode.js v22.1.0\n");
        let table = [
            ("error: overloaded".into(), None),
            (
                "thread 'main' (7) panicked at a.rs:1:1:\nno".into(),
                Some(true),
            ),
            ("panic: nil\n\ngoroutine 1 [running]:".into(), Some(true)),
            (format!("{TRACEBACK}KeyError: 'result'\n"), Some(true)),
            (format!("{TRACEBACK}KeyError: 'result'\ngiving up\n"), None),
            (
                format!("{TRACEBACK}RuntimeError: a KeyError\n"),
                Some(false),
            ),
            (node("TypeError: x is undefined"), Some(true)),
            (node("Error: overloaded"), Some(false)),
            ("TypeError: logged\n    at f".into(), None),
            (
                "Exception in thread \"main\" java.lang.NullPointerException".into(),
                Some(true),
            ),
        ];
        for (stderr, expected) in table {
            assert_eq!(is_crash(Exit::Code(1), &stderr), expected, "{stderr}");
            assert_eq!(is_crash(Exit::Code(0), &stderr), None, "{stderr}");
        }
    }
}
