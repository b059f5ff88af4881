//! Files, locks and folders.

use std::fs;
use std::io::Seek;
use std::sync::mpsc;

use super::*;

#[test]
fn appends_of_several_processes_are_all_kept() {
    let dir = private_temp_dir().unwrap();
    let path = dir.path().join("journal");
    let start = |_| Role::Appender.command(&path).stdout(Stdio::null()).spawn();
    for child in [0, 1, 2, 3].map(start) {
        assert!(child.unwrap().wait().unwrap().success());
    }
    let text = fs::read_to_string(path).unwrap();
    let whole_lines = text.lines().filter(|line| line.len() == 99);
    assert_eq!(whole_lines.count(), 4 * APPENDS);
}

#[test]
fn access_at_an_offset_leaves_the_position() {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(b"abcd").unwrap();
    write_at(&file, b"X", 1).unwrap();
    let mut two = [0; 2];
    read_at(&file, &mut two, 0).unwrap();
    assert_eq!(&two, b"aX");
    assert!(read_at(&file, &mut two, 3).is_err());
    assert_eq!(file.stream_position().unwrap(), 4);
}

#[test]
fn a_locked_file_can_be_read_and_written() {
    let dir = private_temp_dir().unwrap();
    let path = dir.path().join("file");
    let holder = append_privately(&path).unwrap();
    assert!(!is_locked(&open(&path)));
    lock_file(&holder).unwrap();
    assert!(is_locked(&File::open(&path).unwrap()));
    append(&open(&path), b"text").unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"text");

    drop(holder);
    assert!(comes_true(|| !is_locked(&open(&path))));
}

#[test]
fn a_folder_has_one_lock_whatever_it_is_called() {
    let dir = private_temp_dir().unwrap();
    fs::create_dir(dir.path().join("inner")).unwrap();
    let other_name = dir.path().join("inner/..");
    let first = lock_folder(dir.path()).unwrap();
    let (report, locked) = mpsc::channel();
    thread::spawn(move || report.send(lock_folder(&other_name).is_ok()));
    assert!(locked.recv_timeout(Duration::from_millis(100)).is_err());

    drop(first);
    assert_eq!(locked.recv_timeout(LONG), Ok(true));
}

#[test]
fn a_replaced_folder_leaves_nothing_behind() {
    let dir = private_temp_dir().unwrap();
    let new = dir.path().join("new");
    let path = dir.path().join("state");
    for name in ["first", "second"] {
        create_private_folder(&new).unwrap();
        fs::write(new.join(name), "").unwrap();
        replace_folder(&new, &path).unwrap();
    }
    assert!(path.join("second").exists() && !path.join("first").exists());
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[test]
fn an_installed_program_can_be_removed_while_its_original_runs() {
    let dir = private_temp_dir().unwrap();
    let path = dir.path().join(CLI_FILE_NAME);
    install_program(&env::current_exe().unwrap(), &path).unwrap();
    assert!(is_runnable(&path));
    dir.close().unwrap();
}

#[test]
fn a_stamp_changes_with_the_file_and_a_writer_is_seen() {
    let dir = private_temp_dir().unwrap();
    let path = canonicalize(dir.path()).unwrap().join("log");
    let is_written = || Writers::beside(std::process::id()).have_open(&path);
    let mut log = open(&path);
    let stamp = FileStamp::of(&path).unwrap();
    assert!(stamp.changed.elapsed().unwrap_or_default() < LONG);
    assert!(is_written());

    log.write_all(b"line").unwrap();
    drop(log);
    assert_ne!(FileStamp::of(&path).unwrap(), stamp);
    assert!(comes_true(|| !is_written()));
}

#[test]
fn files_beneath_a_folder_are_written_read_and_removed() {
    let dir = private_temp_dir().unwrap();
    let folder = Beneath::open(dir.path()).unwrap();
    let read = |path| folder.read(path, 3).unwrap();
    let put = |path, node| folder.replace(path, &node, dir.path());
    let file = |text: &str| Node::File {
        bytes: text.into(),
        mode: None,
    };
    put("a/b/c", file("long")).unwrap();
    assert_eq!(read("a/b/c"), Node::TooLarge);
    put("a/b/c", file("new")).unwrap();
    assert!(matches!(read("a/b/c"), Node::File { bytes, .. } if bytes == b"new"));
    assert_eq!(read("a/b/c/d"), Node::Blocked);
    assert!(put("../outside", file("")).is_err());

    folder.remove_empty_folder("a/b").unwrap();
    assert_eq!(read("a/b"), Node::Folder);
    put("a/b/c", Node::Absent).unwrap();
    folder.remove_empty_folder("a/b").unwrap();
    assert_eq!(read("a/b/c"), Node::Absent);
    assert_eq!(fs::read_dir(dir.path().join("a")).unwrap().count(), 0);
}

#[cfg(windows)]
#[test]
fn a_name_that_means_something_else_on_windows_is_refused() {
    let dir = private_temp_dir().unwrap();
    let folder = Beneath::open(dir.path()).unwrap();
    let others = r"..\x|C:x|a:stream|.git.|.git |nul|a/CON.txt|COM1|lpt².x|aux .c|a*|/a";
    for path in others.split('|') {
        let error = folder.make_folder(path).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidInput, "{path}");
    }
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    for path in ["console", "COM10", "com", ".nul", "a b", "a~1"] {
        folder.make_folder(path).unwrap();
        assert_eq!(folder.read(path, 0).unwrap(), Node::Folder);
    }
}

#[cfg(windows)]
#[test]
fn the_accounts_home_is_a_plain_path_that_exists() {
    let home = canonicalize(account_home().unwrap()).unwrap();
    assert!(home.is_dir() && !home.to_string_lossy().starts_with(r"\\?\"));
}
