//! Keeps the transcript of a call: it passes prompts and events to the builder, and rows to files.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::connection::Connection;
use super::saved_transcripts::{self, SavedTranscripts};
use super::transcript_files::{FLUSH_AFTER_BYTES, TranscriptFiles};
use crate::protocol::args::{Format, Printed};
use crate::replay::context::Context;
use crate::replay::front::control::Title;
use crate::replay::front::inbox::Prompt;
use crate::replay::front::settings::resolve_model;
use crate::replay::store::index::hash;
use crate::replay::store::tail::find_last;
use crate::replay::transcript::rows::{Origin, Place};
use crate::replay::transcript::saved::SavedRow;
use crate::replay::transcript::{Transcript, Turn, location};
use crate::util::git::git_root;
use crate::util::uuid::is_uuid;

pub(super) struct Transcripts {
    pub saved: SavedTranscripts,
    builder: Transcript,
    files: TranscriptFiles,
    /// The transcript that the call resumes or forks, until its first prompt.
    resumed: Option<PathBuf>,
    has_begun: bool,
    /// A new session has no file for its titles until its first prompt.
    unwritten_titles: Vec<Title>,
    unflushed_bytes: usize,
    /// What a text or json recording has printed in this turn.
    closing_text: Vec<u8>,
}

impl Transcripts {
    pub fn new(context: &Context<'_>) -> Self {
        let args = &context.args;
        let saved = SavedTranscripts::new(context);
        let persists = !args.has("--no-session-persistence");
        let is_mirrored = args.has("--session-mirror") && args.format().is_stream();
        let entrypoint = context.variable("CLAUDE_CODE_ENTRYPOINT");
        let entrypoint = entrypoint.filter(|name| *name != "cli");
        let origin = Origin {
            place: Place {
                user_type: "external",
                entrypoint: entrypoint.unwrap_or("sdk-cli").into(),
                cwd: context.cwd.to_string_lossy().into(),
                version: context.manifest.version.clone(),
                ..Place::default()
            },
            model: args
                .value("--model")
                .map_or("unknown".into(), resolve_model),
            permission_mode: args.value("--permission-mode").unwrap_or("default").into(),
            prompt_id: String::new(),
        };
        Transcripts {
            files: TranscriptFiles::new(persists && saved.are_kept(), persists && is_mirrored),
            saved,
            builder: Transcript::new(origin),
            resumed: None,
            has_begun: false,
            unwritten_titles: Vec::new(),
            unflushed_bytes: 0,
            closing_text: Vec::new(),
        }
    }

    /// Follows a call that has changed its folder before its first prompt.
    pub fn follow(&mut self, context: &Context<'_>) {
        self.saved = SavedTranscripts::new(context);
        self.builder.origin.place.cwd = context.session_folder().to_string_lossy().into();
    }

    /// Makes the call's session go on from the transcript at `path`.
    pub fn resume(&mut self, path: Option<PathBuf>) {
        self.resumed = path;
    }

    /// That transcript, until the call's first prompt.
    pub fn resumed(&self) -> Option<&Path> {
        self.resumed.as_deref()
    }

    fn is_in(&self, session_id: &str) -> bool {
        self.builder.origin.place.session_id == session_id
    }

    fn path_of(&self, session_id: &str) -> PathBuf {
        match &self.resumed {
            Some(path) if path.file_stem() == Some(session_id.as_ref()) => path.clone(),
            _ if self.is_in(session_id) => self.files.path().into(),
            _ => self.saved.new_path(session_id),
        }
    }

    fn enter(&mut self, session_id: &str, title: Option<&str>, context: &Context<'_>) {
        self.builder.settle(&mut self.files);
        let path = self.path_of(session_id);
        self.files.move_to(path.clone());
        let last_wanted = context.args.value("--resume-session-at");
        match self.resumed.take() {
            Some(resumed) if resumed == path => {
                if !ends_in_newline(&path) {
                    self.files.end_line();
                }
                let last = || find_last(&path, |line| SavedRow::parse(line)?.leaf());
                let leaf = last_wanted.map(String::from).or_else(last);
                self.builder.enter(session_id, leaf);
            }
            Some(original) => {
                self.builder.enter(session_id, None);
                self.copy_rows(&original, last_wanted);
            }
            None => self.builder.enter(session_id, None),
        }
        if let Some(title) = title {
            self.builder.title(title, &mut self.files);
        }
    }

    /// Starts a fork with the conversation in `original`, as far as the row `until`.
    fn copy_rows(&mut self, original: &Path, until: Option<&str>) {
        for (line, row) in saved_transcripts::rows(original) {
            self.builder.copy(&line, &row, &mut self.files);
            if until.is_some() && row.id_in_chain() == until {
                break;
            }
        }
    }
}

impl Connection<'_> {
    /// Starts a turn in the transcript. The session must have its id by now.
    pub fn begin_turn(&mut self, prompt: &Prompt) {
        // Only a UUID has a file, so that no id can lead out of the folder.
        let is_named = is_uuid(self.conversation.session.id());
        let transcripts = &mut self.transcripts;
        if !is_named || !transcripts.files.are_wanted() {
            return;
        }
        transcripts.has_begun = true;
        transcripts.builder.origin.place.git_branch = git_branch(&self.context.cwd);
        self.follow_session();
        let Transcripts { builder, files, .. } = &mut self.transcripts;
        builder.prompt(prompt, files);
        self.write_titles();
        self.conversation.session.record.has_transcript |= self.transcripts.saved.are_kept();
    }

    /// Puts a title where the SDKs' lists of sessions find it.
    pub fn add_title(&mut self, title: Title) {
        if !self.transcripts.files.are_wanted() {
            return;
        }
        self.transcripts.unwritten_titles.push(title);
        if self.transcripts.has_begun || self.transcripts.resumed.is_some() {
            self.follow_session();
            self.write_titles();
            self.write_finished_rows();
        }
    }

    fn write_titles(&mut self) {
        let titles = std::mem::take(&mut self.transcripts.unwritten_titles);
        let Transcripts { builder, files, .. } = &mut self.transcripts;
        for title in titles {
            match title {
                Title::Chosen(text) => builder.title(&text, files),
                Title::Generated(text) => builder.generated_title(&text, files),
            }
        }
    }

    /// Adds a prompt that shares its turn with an earlier one.
    pub fn join_turn(&mut self, prompt: &Prompt) {
        self.note_prompt(prompt);
        let transcripts = &mut self.transcripts;
        if transcripts.has_begun {
            transcripts
                .builder
                .further_prompt(prompt, &mut transcripts.files);
        }
    }

    /// Adds an event to the transcript. [`emit`](Self::emit) does this for each that it prints. Call
    /// it for those that are not printed, such as a subagent's text or a hidden `message_delta`.
    pub fn transcribe(&mut self, line: &str) {
        if !self.transcripts.has_begun {
            return;
        }
        self.follow_session();
        let transcripts = &mut self.transcripts;
        let turn = transcripts.builder.event(line, &mut transcripts.files);
        transcripts.unflushed_bytes += line.len();
        if turn == Turn::Ended || transcripts.unflushed_bytes > FLUSH_AFTER_BYTES {
            self.write_finished_rows();
        }
    }

    /// Takes the stdout of a recording that has no events, for [`end_turn`](Self::end_turn).
    pub fn transcribe_bytes(&mut self, bytes: &[u8]) {
        if self.transcripts.has_begun && !self.context.args.format().is_stream() {
            self.transcripts.closing_text.extend(bytes);
        }
    }

    /// Those bytes so far, if there are any.
    pub fn closing_text(&self) -> Option<String> {
        let bytes = &self.transcripts.closing_text;
        (!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes).into())
    }

    /// Adds the events behind those bytes. Text does not show whether the turn `failed`.
    pub fn end_turn(&mut self, failed: bool) {
        let bytes = std::mem::take(&mut self.transcripts.closing_text);
        let text = String::from_utf8_lossy(&bytes);
        let format = self.context.args.format();
        let text = match format {
            // An empty answer is only its LF, and still ends a turn.
            Format::Text if text != "\n" => text.strip_suffix('\n').unwrap_or(&text),
            _ => &text,
        };
        for part in format.events_behind(text, failed) {
            if let Printed::Event(line) = part {
                self.transcribe(&line);
            }
        }
    }

    /// Puts all messages so far on disk, as a hook expects.
    pub fn flush_transcript(&mut self) {
        let Transcripts { builder, files, .. } = &mut self.transcripts;
        builder.settle(files);
        self.write_finished_rows();
    }

    /// The same, but a message that may get more blocks stays back.
    pub fn write_finished_rows(&mut self) {
        let transcripts = &mut self.transcripts;
        transcripts.builder.pause(&mut transcripts.files);
        transcripts.unflushed_bytes = 0;
        let mirror = transcripts.files.flush();
        if !mirror.is_empty() {
            self.output.stdout(mirror.as_bytes());
        }
    }

    /// Where the real CLI has the session's transcript, whether or not the fake writes it.
    pub fn transcript_path(&mut self) -> PathBuf {
        self.transcripts.path_of(self.conversation.session.id())
    }

    /// A folder beside the transcripts. It is never in the user's own config folder.
    pub fn own_folder(&self, name: &str) -> PathBuf {
        if self.transcripts.saved.are_kept() {
            return location::projects_folder(self.context).with_file_name(name);
        }
        self.state.file(name)
    }

    /// Where the session's plan is saved.
    pub fn plan_path(&mut self) -> PathBuf {
        self.own_folder("plans").join(format!(
            "plan-{:08x}.md",
            hash(self.conversation.session.id()) as u32
        ))
    }

    /// The transcript of a subagent.
    pub fn subagent_transcript_path(&mut self, agent_id: &str) -> PathBuf {
        location::subagent_file(&self.transcript_path(), agent_id)
    }

    /// The session changes at `/clear`.
    fn follow_session(&mut self) {
        let id = self.conversation.session.id();
        if !self.transcripts.is_in(id) && is_uuid(id) {
            let id = id.to_owned();
            let title = self.conversation.session.record.title.as_deref();
            self.transcripts.enter(&id, title, self.context);
        }
    }
}

fn ends_in_newline(path: &Path) -> bool {
    let last_byte = || {
        let mut file = File::open(path).ok()?;
        file.seek(SeekFrom::End(-1)).ok()?;
        let mut byte = [0];
        file.read_exact(&mut byte).ok()?;
        Some(byte[0])
    };
    last_byte().is_none_or(|byte| byte == b'\n')
}

/// The branch that is checked out in `cwd`. The CLI writes `HEAD` where there is none.
fn git_branch(cwd: &Path) -> String {
    let branch = || {
        let mut git = git_root(cwd)?.join(".git");
        // In a worktree, `.git` is a file that names the folder.
        if let Ok(link) = fs::read_to_string(&git) {
            git = git.parent()?.join(link.strip_prefix("gitdir:")?.trim());
        }
        let head = fs::read_to_string(git.join("HEAD")).ok()?;
        Some(head.trim().strip_prefix("ref: refs/heads/")?.to_owned())
    };
    branch().unwrap_or_else(|| "HEAD".into())
}
