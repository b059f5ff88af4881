//! The Unix utilities that the tests' scripts use, with only the options that they use.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::shell::Shell;

/// Runs a utility, or else the program with that name, and returns its exit code.
pub fn run(shell: &Shell, words: &[&str]) -> Result<i32> {
    let path = |name: &str| shell.cwd.join(name);
    match *words {
        ["true" | ":", ..] => {}
        ["false", ..] => return Ok(1),
        ["[", ref condition @ .., "]"] | ["test", ref condition @ ..] => {
            return Ok((!holds(shell, condition)?).into());
        }
        ["cat"] => drop(io::copy(&mut &*shell.streams[0], &mut &*shell.streams[1])?),
        ["cat", ref files @ ..] => {
            for file in files {
                shell.print(fs::read(path(file)).context(file.to_string())?)?;
            }
        }
        ["cp", from, to] => drop(fs::copy(path(from), path(to))?),
        ["echo", ref words @ ..] => shell.print(words.join(" ") + "\n")?,
        ["env", ref rest @ ..] => return env(shell.clone(), rest),
        ["head", "-c", count] => {
            let mut start = (&*shell.streams[0]).take(count.parse()?);
            io::copy(&mut start, &mut &*shell.streams[1])?;
        }
        ["mkdir", "-p", ref folders @ ..] | ["mkdir", ref folders @ ..] => {
            for folder in folders {
                fs::create_dir_all(path(folder))?;
            }
        }
        ["mv", from, to] => fs::rename(path(from), path(to))?,
        ["printenv", name] => match shell.exported.get(&name.to_uppercase()) {
            Some(value) => shell.print(format!("{value}\n"))?,
            None => return Ok(1),
        },
        ["printf", format, ref values @ ..] => shell.print(printf(format, values)?)?,
        ["pwd", ..] => shell.print(format!("{}\n", shell.cwd.display()))?,
        ["rm", "-r" | "-rf", ref names @ ..] | ["rm", ref names @ ..] => {
            for name in names {
                fs::remove_file(path(name)).or_else(|_| fs::remove_dir_all(path(name)))?;
            }
        }
        ["seq", last] => {
            let numbers = 1..=last.parse::<u32>()?;
            shell.print(String::from_iter(numbers.map(|n| format!("{n}\n"))))?;
        }
        ["sleep", seconds] => std::thread::sleep(Duration::from_secs_f64(seconds.parse()?)),
        ["tail", "-1"] => {
            let text = io::read_to_string(&*shell.streams[0])?;
            shell.print(format!("{}\n", text.lines().last().unwrap_or_default()))?;
        }
        ["touch", ref files @ ..] => {
            for file in files {
                File::options().create(true).append(true).open(path(file))?;
            }
        }
        [program, ref args @ ..] => return start(shell, program, args),
        [] => {}
    }
    Ok(0)
}

fn holds(shell: &Shell, condition: &[&str]) -> Result<bool> {
    Ok(match *condition {
        [left, "=", right] => left == right,
        [left, "!=", right] => left != right,
        ["-e", name] => shell.cwd.join(name).exists(),
        ["-s", name] => fs::metadata(shell.cwd.join(name)).is_ok_and(|file| file.len() > 0),
        ["!", ref rest @ ..] => !holds(shell, rest)?,
        _ => bail!("cannot test {condition:?}"),
    })
}

fn env(mut shell: Shell, words: &[&str]) -> Result<i32> {
    match words {
        [] => {
            for (name, value) in &shell.exported {
                shell.print(format!("{name}={value}\n"))?;
            }
            Ok(0)
        }
        ["-i", rest @ ..] => {
            shell.exported.retain(|name, _| name == "SYSTEMROOT");
            env(shell, rest)
        }
        [assignment, rest @ ..] if assignment.contains('=') => {
            shell.export(assignment)?;
            env(shell, rest)
        }
        command => shell.call(command),
    }
}

/// Knows `%s`, `\n`, `\r` and octal escapes.
fn printf(format: &str, values: &[&str]) -> Result<Vec<u8>> {
    let token = regex_lite::Regex::new(r"(?s)%.|\\[0-7]{1,3}|\\.|.")?;
    let mut values = values.iter();
    let mut printed = Vec::new();
    for token in token.find_iter(format) {
        match token.as_str() {
            "%s" => printed.extend(values.next().unwrap_or(&"").bytes()),
            r"\n" => printed.push(b'\n'),
            r"\r" => printed.push(b'\r'),
            other if other.starts_with('%') => bail!("printf has no {other}"),
            other => match other.strip_prefix('\\') {
                Some(octal) => printed.push(u8::from_str_radix(octal, 8)?),
                None => printed.extend(other.bytes()),
            },
        }
    }
    Ok(printed)
}

fn start(shell: &Shell, program: &str, args: &[&str]) -> Result<i32> {
    let found = which::which_in(program, shell.exported.get("PATH"), &shell.cwd);
    let [stdin, stdout, stderr] = shell.streams.each_ref().map(|stream| stream.try_clone());
    let status = Command::new(found.context(program.to_owned())?)
        .args(args)
        .current_dir(&shell.cwd)
        .env_clear()
        .envs(&shell.exported)
        .stdin(stdin?)
        .stdout(stdout?)
        .stderr(stderr?)
        .status()?;
    status.code().context("the program has no exit code")
}
