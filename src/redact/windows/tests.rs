//! Recordings and replays in Windows folders. They need no Windows, as only the paths' form counts.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::WindowsDeltas;
use crate::cassette::{Frame, Stream};
use crate::redact::{Homes, Live, Redactor, Scrubber};
use crate::util::splice::with_changes;

const PROJECT: &str = r"C:\Users\ann\p";

fn windows_env(home: &str) -> BTreeMap<String, String> {
    let variables = [
        ("USERPROFILE", home),
        ("TEMP", r"D:\Scratch Files\t"),
        ("APPDATA", r"\\files\people\alee\AppData\Roaming"),
        ("USERNAME", "alee42"),
        ("USERDOMAIN", "CORP"),
        ("SIGNING_KEY", r"C:\keys\release\signing"),
    ];
    let owned = variables.map(|(name, value)| (name.into(), value.into()));
    owned.into()
}

fn redactor(cwd: &str, home: &str) -> Redactor {
    Redactor::new(Scrubber::default(), &[], &windows_env(home), Path::new(cwd)).0
}

fn recorded_in(cwd: &str, home: &str, text: &str) -> String {
    let mut redactor = redactor(cwd, home);
    redactor.scrubber_mut().text(text).into_owned()
}

fn recorded(text: &str) -> String {
    recorded_in(PROJECT, r"C:\Users\ann", text)
}

fn call(cwd: &str, home: &str) -> Live {
    let homes = Homes {
        call: home.into(),
        user: None,
        is_scratch: false,
    };
    let env = BTreeMap::from([("HOME".into(), home.into())]);
    Live::new(Path::new(cwd), &env, homes)
}

fn on_windows() -> Live {
    call(PROJECT, r"C:\Users\ann")
}

fn on_linux() -> Live {
    call("/home/bo/q", "/home/bo")
}

/// What `text` becomes as a line of its own. It must become the same in a string of an event.
fn played(call: &Live, text: &str) -> String {
    let line = json!({"type": "user", "text": text}).to_string();
    let event: Value = serde_json::from_str(&with_changes(&line, call.values_in(&line))).unwrap();
    let plain = with_changes(text, call.values_in(text)).into_owned();
    assert_eq!(event["text"], plain);
    assert_eq!(call.in_file(text.as_bytes()), plain.as_bytes());
    plain
}

/// A text on Windows, in a cassette, and on Linux.
#[rustfmt::skip]
const THE_SAME_AGAIN: &[[&str; 3]] = &[
    [r"C:\Users\ann\p", "<cassette:cwd>", "/home/bo/q"],
    [r"in C:\Users\ann\p\src\n.rs.", "in <cassette:cwd>/src/n.rs.", "in /home/bo/q/src/n.rs."],
    [r"C:\Users\ann\.claude\projects\C--Users-ann-p\", "<cassette:home>/.claude/projects/<cassette:cwd-dashed>/", "/home/bo/.claude/projects/-home-bo-q/"],
    [r"C:\Users\ann\p\my dir\a b.txt", "<cassette:cwd>/my dir/a b.txt", "/home/bo/q/my dir/a b.txt"],
    [r"C:\Users\ann\p\src is for input/output code", "<cassette:cwd>/src is for input/output code", "/home/bo/q/src is for input/output code"],
    [r"C:\Users\ann\p\a.txt:3:a / b \d", r"<cassette:cwd>/a.txt:3:a / b \d", r"/home/bo/q/a.txt:3:a / b \d"],
    [r"cp C:\Users\ann\p\a C:\Users\ann\b", "cp <cassette:cwd>/a <cassette:home>/b", "cp /home/bo/q/a /home/bo/b"],
    [r"see C:\Users\ann\p\my old notes\2024 now", "see <cassette:backslashes-2:cwd>/my old notes/2024 now", "see /home/bo/q/my old notes/2024 now"],
    [r"C:\Users\ann\p/src/a", "<cassette:backslashes-0:cwd>/src/a", "/home/bo/q/src/a"],
    [r#"x {"a":"C:\\Users\\ann\\p\\b\\","c":1}"#, r#"x {"a":"<cassette:json:cwd>/b/","c":1}"#, r#"x {"a":"/home/bo/q/b/","c":1}"#],
    [r"C:\\\\Users\\\\ann\\\\p\\\\b\\n", r"<cassette:json-twice:cwd>/b\\n", r"/home/bo/q/b\\n"],
    [r#"x "a": "C:\Users\ann\p\b""#, r#"x "a": "<cassette:backslashes-1:cwd>/b""#, r#"x "a": "/home/bo/q/b""#],
    ["C:/Users/ann/p/a", "<cassette:slashes:cwd>/a", "/home/bo/q/a"],
    ["cd /c/Users/ann/p/a", "cd <cassette:git-bash:cwd>/a", "cd /home/bo/q/a"],
    ["file:///C:/Users/ann/p/a", "file://<cassette:url:cwd>/a", "file:///home/bo/q/a"],
    ["?d=C%3A%5CUsers%5Cann%5Cp&", "?d=<cassette:encoded:cwd>&", "?d=%2Fhome%2Fbo%2Fq&"],
];

#[test]
fn a_windows_recording_plays_on_both_systems_and_matches_both() {
    for [windows, cassette, linux] in THE_SAME_AGAIN {
        assert_eq!(recorded(windows), *cassette);
        for (call, text) in [(on_windows(), windows), (on_linux(), linux)] {
            assert_eq!(played(&call, cassette), *text);
            assert!(call.matches(cassette, text), "{text}");
            assert!(!call.matches(cassette, &format!("{text}x")), "{text}");
        }
    }
}

#[test]
fn every_spelling_of_a_folder_is_taken_out() {
    #[rustfmt::skip]
    let cases = [
        (r"c:\USERS\zoë lee.corp\a", "<cassette:home>/a"),
        (r"C:\Users\ZOË LEE.CORP", "<cassette:home>"),
        (r"C:\Users\ZOLEE~1.COR\a", "<cassette:home>/a"),
        (r"\\?\C:\Users\Zoë Lee.corp\a", "<cassette:home>/a"),
        (r"\\\\?\\C:\\Users\\Zo\u00eb Lee.corp\\a", "<cassette:json-ascii:home>/a"),
        ("//?/C:/Users/Zoë Lee.corp", "<cassette:slashes:home>"),
        (r"C:\/Users\/Zoë Lee.corp", "<cassette:slashes:home>"),
        ("file:///c%3A/Users/Zo%C3%AB%20Lee.corp/a", "file://<cassette:url:home>/a"),
        ("/mnt/c/Users/Zoë Lee.corp/a", "<cassette:git-bash:home>/a"),
        ("projects/c--users-Zo--Lee-corp/", "projects/<cassette:home-dashed>/"),
        (r"D:\SCRATC~1\t\a", "<cassette:temp>/a"),
        (r"\\build\share\p\a", "<cassette:cwd>/a"),
        (r"\\\\build\\share\\p\\a", "<cassette:json:cwd>/a"),
        (r"\\?\UNC\build\share\p\a", "<cassette:cwd>/a"),
        ("//build/share/p/a", "<cassette:slashes:cwd>/a"),
        ("file://build/share/p/a", "file://<cassette:url:cwd>/a"),
        (r"\\files\people\alee\AppData\Roaming", "<cassette:home>/AppData/Roaming"),
        (r"corp\alee42 is alee42", "<cassette:account> is <cassette:account>"),
    ];
    for (text, expected) in cases {
        let clean = recorded_in(r"\\?\UNC\build\share\p", r"C:\Users\Zoë Lee.corp", text);
        assert_eq!(clean, expected, "{text}");
    }
}

#[test]
fn another_folder_stays() {
    for text in [
        r"C:\Users\anna\p",
        r"C:\Users\ann.old",
        r"D:\Users\ann",
        "src/c/Users/ann",
        r"func\files\people\alee",
        "https://files/people/alee",
        r"C:\keys\release\signing",
    ] {
        assert_eq!(recorded(text), text);
    }
    assert!(!on_windows().matches("<cassette:cwd>/a", r"C:\Users\ann\a"));
}

#[test]
fn a_linux_recording_plays_on_windows() {
    #[rustfmt::skip]
    let cases = [
        ("The file <cassette:cwd>/my dir/a.txt is new", r"The file C:\Users\ann\p\my dir\a.txt is new"),
        ("in <cassette:cwd>/src and/or lib", r"in C:\Users\ann\p\src and/or lib"),
        ("[<cassette:cwd>/a](docs/a.md)", r"[C:\Users\ann\p\a](docs/a.md)"),
        ("<cassette:cwd>/app/(auth)/[id]/*.ts", r"C:\Users\ann\p\app\(auth)\[id]\*.ts"),
        ("file://<cassette:cwd>/a", "file:///C:/Users/ann/p/a"),
        (r#"say "<cassette:cwd>/a""#, r#"say "C:\Users\ann\p\a""#),
        (r#"1 {"a": "ls <cassette:cwd>/a"}"#, r#"1 {"a": "ls C:\\Users\\ann\\p\\a"}"#),
        ("1 [\n \"x\",\n \"<cassette:cwd>/a\"]", "1 [\n \"x\",\n \"C:\\\\Users\\\\ann\\\\p\\\\a\"]"),
    ];
    for (cassette, windows) in cases {
        assert_eq!(played(&on_windows(), cassette), windows);
        assert!(on_windows().matches(cassette, windows), "{windows}");
    }
    for other_spelling in [r"c:\users\ann\p\a", r"C:\Users\ann\p/a", "/c/Users/ann/p/a"] {
        assert!(on_windows().matches("<cassette:home>/p/a", other_spelling));
    }
}

/// The deltas of one block that hold `text` in pieces of this length.
fn deltas(kind: &str, key: &str, text: &str, length: usize) -> Vec<Frame> {
    let frame = |event: Value| {
        let line = json!({"type": "stream_event", "event": event});
        Frame::Data(Stream::Stdout, format!("{line}\n").into())
    };
    let mut frames = Vec::new();
    for piece in text.as_bytes().chunks(length) {
        let delta = json!({"type": kind, key: str::from_utf8(piece).unwrap()});
        frames.push(frame(
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        ));
    }
    frames.push(frame(json!({"type": "content_block_stop", "index": 0})));
    frames
}

fn joined(call: &Live, frames: &[(u64, Frame)], key: &str) -> String {
    let mut text = String::new();
    for (_, frame) in frames {
        let Frame::Data(_, bytes) = frame else {
            continue;
        };
        let line = str::from_utf8(bytes).unwrap();
        let line = with_changes(line, call.values_in(line));
        let event: Value = serde_json::from_str(&line).unwrap();
        text += event["event"]["delta"][key].as_str().unwrap_or_default();
    }
    text
}

#[test]
fn a_path_may_be_split_across_deltas_anywhere() {
    let blocks = [
        (
            "text_delta",
            "text",
            r"At C:\Users\ann\p\my dir\a.txt.",
            "At /home/bo/q/my dir/a.txt.",
        ),
        (
            "input_json_delta",
            "partial_json",
            r#"{"a":"C:\\Users\\ann\\p\\b\\c"}"#,
            r#"{"a":"/home/bo/q/b/c"}"#,
        ),
    ];
    for (kind, key, windows, linux) in blocks {
        let recorders = [
            (PROJECT, r"C:\Users\ann", windows),
            ("/home/bo/q", "/home/bo", linux),
        ];
        for (cwd, home, text) in recorders {
            for length in 1..text.len() {
                let mut redactor = redactor(cwd, home);
                let frames = deltas(kind, key, text, length).into_iter();
                let cassette: Vec<_> = frames.flat_map(|frame| redactor.push(0, frame)).collect();
                assert_eq!(joined(&on_linux(), &cassette, key), linux);

                let mut compiler = WindowsDeltas::default();
                let frames = cassette.into_iter();
                let tape: Vec<_> = frames.flat_map(|(ms, it)| compiler.push(ms, it)).collect();
                assert_eq!(joined(&on_windows(), &tape, key), windows);
            }
        }
    }
}

#[test]
fn a_cassette_cannot_make_a_path_grow_without_bound() {
    let quote = format!("{}\"", "\\".repeat(255));
    let text = format!("{quote}:{quote}<cassette:cwd>");
    assert!(on_windows().in_file(text.as_bytes()).len() < text.len() + 100);
}
