//! Jobs, groups, rosters and exits.

use std::sync::mpsc;

use super::*;

/// The roster on which a test sees its stubborn processes come and go.
struct Family {
    dir: tempfile::TempDir,
}

impl Family {
    fn new() -> Self {
        let dir = private_temp_dir().unwrap();
        Family { dir }
    }

    fn command(&self, role: Role) -> Command {
        role.command(&self.dir.path().join("roster"))
    }

    fn stubborn(&self) -> Vec<u32> {
        STUBBORN.others(&open(&self.dir.path().join("roster")))
    }

    #[track_caller]
    fn await_stubborn(&self, count: usize) {
        assert!(comes_true(|| self.stubborn().len() == count));
    }
}

#[test]
fn a_job_gets_its_input_and_both_streams_are_captured() {
    let input = vec![b'x'; 1 << 20];
    let mut job = Job::start(Family::new().command(Role::Echo), input.clone()).unwrap();
    let output = job.poll(LONG).unwrap().unwrap();
    assert_eq!(output.exit, Exit::Code(3));
    assert!(output.stdout.ends_with(&input));
    assert_eq!(output.stderr, b"oops");
    assert!(job.poll(LONG).is_err());
}

#[test]
fn a_killed_job_gives_its_output_so_far() {
    let family = Family::new();
    let mut job = Job::start(family.command(Role::Parent), Vec::new()).unwrap();
    family.await_stubborn(1);
    assert_eq!(job.poll(Duration::from_millis(20)).unwrap(), None);

    job.kill();
    let output = job.poll(LONG).unwrap().unwrap();
    assert_eq!(output.exit.shell_code(), 137);
    assert!(String::from_utf8_lossy(&output.stdout).contains("started"));
    family.await_stubborn(0);
}

#[test]
fn a_background_process_of_a_job_lives_until_the_drop() {
    let family = Family::new();
    let mut job = Job::start(family.command(Role::Deserter), Vec::new()).unwrap();
    assert_eq!(job.poll(LONG).unwrap().unwrap().exit, Exit::Code(0));
    family.await_stubborn(1);

    drop(job);
    family.await_stubborn(0);
}

#[test]
fn a_job_ends_with_its_owner() {
    for signal in [Signal::TERM, Signal::HUP, Signal::KILL] {
        let family = Family::new();
        let (mut owner, _pipes) = ProcessTree::spawn(&mut family.command(Role::JobOwner)).unwrap();
        family.await_stubborn(1);

        owner.signal_child(signal);
        assert_ne!(owner.wait().unwrap(), Exit::Code(0));
        family.await_stubborn(0);
    }
}

/// On Unix only the child itself dies with its owner.
#[cfg(windows)]
#[test]
fn a_whole_group_ends_with_its_killed_owner() {
    let family = Family::new();
    let mut command = family.command(Role::GroupOwner);
    let mut owner = command.stdout(Stdio::null()).spawn().unwrap();
    family.await_stubborn(1);

    owner.kill().and_then(|()| owner.wait()).unwrap();
    family.await_stubborn(0);
}

#[test]
fn a_dropped_group_ends_with_its_grandchild() {
    let family = Family::new();
    let (report, reaped) = mpsc::channel();
    let on_reaped = move |exit| report.send(exit).unwrap();
    let grace = Duration::from_millis(50);
    let (group, _pipes) =
        Group::spawn(family.command(Role::Parent), grace, || (), on_reaped).unwrap();
    family.await_stubborn(1);

    drop(group);
    assert_ne!(reaped.recv_timeout(LONG).unwrap(), Exit::Code(0));
    family.await_stubborn(0);
}

#[test]
fn a_roster_names_the_living() {
    let family = Family::new();
    let start = |_| family.command(Role::Stubborn).stdout(Stdio::null()).spawn();
    let mut children = [0, 1, 2].map(|number| start(number).unwrap());
    children.sort_by_key(|child| child.id());
    family.await_stubborn(3);
    assert_eq!(
        family.stubborn(),
        children.each_ref().map(|child| child.id())
    );

    for (position, child) in children.iter_mut().enumerate() {
        assert!(is_running(child.id()));
        kill(child.id());
        child.wait().unwrap();
        assert!(!is_running(child.id()));
        family.await_stubborn(2 - position);
    }
}

#[test]
fn an_exit_is_imitated_as_far_as_the_system_can() {
    let signal = |name: &str| Exit::Signal(name.into());
    let access_violation = Exit::Code(0xC000_0005);
    // The exit, and what it plays as on Unix and on Windows.
    let table = [
        (Exit::Code(256), Exit::Code(1), Exit::Code(256)),
        (Exit::Code(1 << 32), Exit::Code(1), Exit::Code(1)),
        (Exit::Code(-1_073_741_819), Exit::Code(5), access_violation),
        (signal("SIGTERM"), signal("SIGTERM"), Exit::Code(143)),
        (signal("SIGLOST"), signal("SIGKILL"), Exit::Code(137)),
    ];
    let dir = private_temp_dir().unwrap();
    let path = dir.path().join("exit");
    for (exit, on_unix, on_windows) in table {
        std::fs::write(&path, serde_json::to_vec(&exit).unwrap()).unwrap();
        let status = Role::Imitator.command(&path).output().unwrap().status;
        let expected = if cfg!(windows) { on_windows } else { on_unix };
        assert_eq!(Exit::from(status), expected);
    }
}

#[test]
fn a_pipe_is_readable_when_it_has_bytes_or_has_ended() {
    let (mut reader, mut writer) = io::pipe().unwrap();
    let moment = Duration::from_millis(20);
    assert_eq!(wait_readable([&reader], Some(moment)).unwrap(), [false]);
    writer.write_all(b"x").unwrap();
    assert_eq!(wait_readable([&reader], None).unwrap(), [true]);
    assert!(!wait_until_read(&writer, moment));

    reader.read_exact(&mut [0]).unwrap();
    assert!(wait_until_read(&writer, LONG));
    drop(writer);
    assert_eq!(wait_readable([&reader], Some(LONG)).unwrap(), [true]);
}
