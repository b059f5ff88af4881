//! Runs the part of a POSIX shell's language that `deno_task_shell` parses: lists, pipelines,
//! subshells, variables, and one redirection for each command. It has no loops and no `if`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, bail};
use deno_task_shell::parser::{
    self, BooleanListOperator, Command, CommandInner, IoFile, PipelineInner, Redirect, RedirectFd,
    RedirectOp, RedirectOpOutput, Sequence, SequentialList, SimpleCommand, Word, WordPart,
};

use super::utilities;

/// The exit code for what this shell cannot do. No test expects it.
const UNSUPPORTED: i32 = 96;

/// Runs a script and returns its exit code. `args` start with `$0`.
pub fn run(script: &str, args: Vec<String>) -> i32 {
    let own = |stream: &dyn AsHandle| {
        let handle = stream.as_handle().try_clone_to_owned().unwrap();
        Arc::new(File::from(handle))
    };
    let variables = std::env::vars().map(|(name, value)| (name.to_uppercase(), value));
    let mut shell = Shell {
        args,
        cwd: std::env::current_dir().unwrap(),
        exported: variables.collect(),
        local: BTreeMap::new(),
        streams: [own(&io::stdin()), own(&io::stdout()), own(&io::stderr())],
        jobs: Arc::default(),
        last_code: 0,
        stops_at_failure: false,
        has_exited: false,
    };
    or_give_up(shell.eval(script))
}

fn or_give_up<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("the tests' own shell: {error:#}");
        std::process::exit(UNSUPPORTED)
    })
}

/// A copy is a subshell. The names of variables are in upper case.
#[derive(Clone)]
pub struct Shell {
    args: Vec<String>,
    pub cwd: PathBuf,
    pub exported: BTreeMap<String, String>,
    local: BTreeMap<String, String>,
    /// Stdin, stdout and stderr.
    pub streams: [Arc<File>; 3],
    jobs: Arc<Mutex<Vec<JoinHandle<i32>>>>,
    last_code: i32,
    stops_at_failure: bool,
    has_exited: bool,
}

impl Shell {
    fn eval(&mut self, script: &str) -> Result<i32> {
        if script.trim().is_empty() {
            return Ok(0);
        }
        self.list(&parser::parse(script)?)
    }

    fn list(&mut self, list: &SequentialList) -> Result<i32> {
        for item in &list.items {
            if item.is_async {
                let mut subshell = self.clone();
                let sequence = item.sequence.clone();
                let job = thread::spawn(move || or_give_up(subshell.sequence(&sequence)));
                self.jobs.lock().unwrap().push(job);
                continue;
            }
            self.last_code = self.sequence(&item.sequence)?;
            let is_condition = matches!(item.sequence, Sequence::BooleanList(_));
            if self.stops_at_failure && self.last_code != 0 && !is_condition {
                self.has_exited = true;
            }
            if self.has_exited {
                break;
            }
        }
        Ok(self.last_code)
    }

    fn sequence(&mut self, sequence: &Sequence) -> Result<i32> {
        match sequence {
            Sequence::ShellVar(variable) => {
                let name = variable.name.to_uppercase();
                let value = self.text(variable.value.parts())?;
                if !matches!(variable.value.parts()[..], [WordPart::Command(_)]) {
                    self.last_code = 0;
                }
                match self.exported.get_mut(&name) {
                    Some(exported) => *exported = value,
                    None => drop(self.local.insert(name, value)),
                }
                Ok(self.last_code)
            }
            Sequence::Pipeline(pipeline) if pipeline.negated => {
                Ok((self.pipeline(&pipeline.inner)? == 0).into())
            }
            Sequence::Pipeline(pipeline) => self.pipeline(&pipeline.inner),
            Sequence::BooleanList(list) => {
                let code = self.sequence(&list.current)?;
                self.rest_of_chain(code, list.op, &list.next)
            }
        }
    }

    /// The parser nests `a && b || c` to the right, and a shell reads it from the left.
    fn rest_of_chain(
        &mut self,
        code: i32,
        op: BooleanListOperator,
        rest: &Sequence,
    ) -> Result<i32> {
        let runs_next = op.moves_next_for_exit_code(code) && !self.has_exited;
        self.last_code = code;
        match rest {
            _ if runs_next => self.sequence(rest),
            Sequence::BooleanList(list) => self.rest_of_chain(code, list.op, &list.next),
            _ => Ok(code),
        }
    }

    fn pipeline(&mut self, pipeline: &PipelineInner) -> Result<i32> {
        let pipe = match pipeline {
            PipelineInner::Command(command) => return self.command(command),
            PipelineInner::PipeSequence(pipe) => pipe,
        };
        let (mut left, reader) = self.piped_subshell()?;
        let mut right = self.clone();
        right.streams[0] = Arc::new(reader);
        thread::scope(|scope| {
            scope.spawn(move || or_give_up(left.command(&pipe.current)));
            let code = right.pipeline(&pipe.next);
            drop(right);
            code
        })
    }

    /// A subshell, and the pipe that it prints to.
    fn piped_subshell(&self) -> Result<(Shell, File)> {
        let (reader, writer) = io::pipe()?;
        let mut subshell = self.clone();
        subshell.streams[1] = Arc::new(OwnedHandle::from(writer).into());
        Ok((subshell, OwnedHandle::from(reader).into()))
    }

    fn command(&mut self, command: &Command) -> Result<i32> {
        let streams = self.streams.clone();
        if let Some(redirect) = &command.redirect {
            self.redirect(redirect)?;
        }
        let code = match &command.inner {
            CommandInner::Subshell(list) => self.clone().list(list)?,
            // `exec` alone keeps its redirection.
            CommandInner::Simple(simple) if simple.args == [Word::new_word("exec")] => {
                return Ok(0);
            }
            CommandInner::Simple(simple) => self.simple_command(simple)?,
        };
        self.streams = streams;
        Ok(code)
    }

    fn redirect(&mut self, redirect: &Redirect) -> Result<()> {
        let stream = match (&redirect.maybe_fd, &redirect.op) {
            (None, RedirectOp::Input(_)) => 0,
            (None, RedirectOp::Output(_)) => 1,
            (Some(RedirectFd::Fd(number @ 0..=2)), _) => *number as usize,
            (Some(other), _) => bail!("cannot redirect {other:?}"),
        };
        self.streams[stream] = match &redirect.io_file {
            IoFile::Fd(number) => self.streams[*number as usize].clone(),
            IoFile::Word(word) => {
                let name = self.text(word.parts())?;
                let path = self.cwd.join(&name);
                let file = match redirect.op {
                    _ if name == "/dev/null" => File::options().read(true).write(true).open("NUL"),
                    RedirectOp::Input(_) => File::open(&path),
                    RedirectOp::Output(RedirectOpOutput::Overwrite) => File::create(&path),
                    RedirectOp::Output(RedirectOpOutput::Append) => {
                        File::options().create(true).append(true).open(&path)
                    }
                };
                Arc::new(file.with_context(|| path.display().to_string())?)
            }
        };
        Ok(())
    }

    fn simple_command(&mut self, command: &SimpleCommand) -> Result<i32> {
        let mut words = Vec::new();
        if !command.env_vars.is_empty() {
            words.push("env".to_owned());
        }
        for variable in &command.env_vars {
            let value = self.text(variable.value.parts())?;
            words.push(format!("{}={value}", variable.name));
        }
        for word in &command.args {
            words.extend(self.expand(word)?);
        }
        self.call(&Vec::from_iter(words.iter().map(String::as_str)))
    }

    /// Runs a command of the shell, a utility or a program.
    pub fn call(&mut self, words: &[&str]) -> Result<i32> {
        match *words {
            ["cd", folder] => self.cwd = std::path::absolute(self.cwd.join(folder))?,
            ["cd"] => self.cwd = self.variable("HOME").into(),
            ["eval", script] => return self.eval(script),
            ["exec", ref command @ ..] => {
                self.has_exited = true;
                return self.call(command);
            }
            ["exit", ref code @ ..] => {
                self.has_exited = true;
                return Ok(code.first().map_or(Ok(self.last_code), |it| it.parse())?);
            }
            ["export", assignment] => self.export(assignment)?,
            ["set", "-e"] => self.stops_at_failure = true,
            ["unset", name] => drop(self.exported.remove(name)),
            ["wait"] => {
                let jobs = std::mem::take(&mut *self.jobs.lock().unwrap());
                for job in jobs {
                    job.join().unwrap();
                }
            }
            _ => return utilities::run(self, words),
        }
        Ok(0)
    }

    pub fn export(&mut self, assignment: &str) -> Result<()> {
        let (name, value) = assignment.split_once('=').context("no value to export")?;
        self.exported.insert(name.to_uppercase(), value.into());
        Ok(())
    }

    pub fn print(&self, bytes: impl AsRef<[u8]>) -> Result<()> {
        Ok((&*self.streams[1]).write_all(bytes.as_ref())?)
    }

    /// The arguments that a word stands for. A value is never split at its spaces.
    fn expand(&mut self, word: &Word) -> Result<Vec<String>> {
        if *word == Word::new_string("$@") {
            return Ok(self.args[1..].to_vec());
        }
        let text = self.text(word.parts())?;
        let has_wildcard = |part: &WordPart| matches!(part, WordPart::Text(it) if it.contains('*'));
        if word.parts().iter().any(has_wildcard) {
            let paths = glob::glob(&self.cwd.join(&text).to_string_lossy())?.flatten();
            return Ok(paths.map(|path| path.display().to_string()).collect());
        }
        let is_quoted = |part: &WordPart| matches!(part, WordPart::Quoted(_));
        if text.is_empty() && !word.parts().iter().any(is_quoted) {
            return Ok(Vec::new());
        }
        Ok(vec![text])
    }

    fn text(&mut self, parts: &[WordPart]) -> Result<String> {
        let mut text = String::new();
        for part in parts {
            text += &match part {
                WordPart::Text(text) => text.clone(),
                WordPart::Quoted(parts) => self.text(parts)?,
                WordPart::Tilde => self.variable("HOME"),
                WordPart::Variable(name) => self.variable(name),
                WordPart::Command(list) => {
                    let (mut subshell, reader) = self.piped_subshell()?;
                    let list = list.clone();
                    let job = thread::spawn(move || or_give_up(subshell.list(&list)));
                    let printed = io::read_to_string(reader)?;
                    self.last_code = job.join().unwrap();
                    printed.trim_end_matches('\n').into()
                }
                WordPart::Brace(_) => bail!("cannot expand braces"),
            };
        }
        Ok(text)
    }

    fn variable(&self, name: &str) -> String {
        let name = name.to_uppercase();
        let value = match (name.as_str(), name.parse::<usize>()) {
            ("?", _) => return self.last_code.to_string(),
            ("PWD", _) => return self.cwd.display().to_string(),
            ("TMPDIR", _) => self.exported.get("TEMP"),
            (_, Ok(position)) => self.args.get(position),
            _ => self.exported.get(&name).or(self.local.get(&name)),
        };
        value.cloned().unwrap_or_default()
    }
}
