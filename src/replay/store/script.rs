//! A script in the state folder, with how far each reply is used up.
//!
//! The file has a count of the requests so far, then one [`Entry`] for each reply, then the replies
//! as JSON. It is locked while a reply is chosen, so that concurrent spawns never share one.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;

use serde::{Deserialize, Serialize};

use super::StateDir;
use crate::protocol::script::{Replies, Reply, Script, choose, choose_by_condition};
use crate::sys;

const WORD_BYTES: usize = 8;

/// The count of requests, and the count of replies.
const HEAD_WORDS: usize = 2;
const ENTRY_WORDS: usize = 4;

/// What a call needs of a script before it takes a reply.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ScriptMeta {
    pub env: BTreeMap<String, String>,
    /// The MCP tools that it calls without a `result`. Only their servers are started.
    pub mcp_tools: BTreeSet<String>,
}

impl ScriptMeta {
    pub fn of(script: &Script) -> Self {
        let calls = script.replies.iter().flat_map(|reply| &reply.tools);
        let to_servers =
            calls.filter(|call| call.name.starts_with("mcp__") && call.result.is_none());
        ScriptMeta {
            env: script.env.clone(),
            mcp_tools: to_servers.map(|call| call.name.clone()).collect(),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    uses_left: usize,
    /// Where to look next if this one is used up. It keeps a long script's time linear.
    skip_to: usize,
    offset: usize,
    length: usize,
}

/// The name of the file for the run with this number.
pub fn file_name(run: u32) -> String {
    format!("script-{run}")
}

/// The content of that file before the first request.
pub fn encode(script: &Script) -> serde_json::Result<Vec<u8>> {
    let count = script.replies.len();
    let start = (HEAD_WORDS + count * ENTRY_WORDS) * WORD_BYTES;
    let mut words = vec![0, count];
    let mut replies = Vec::new();
    for (index, reply) in script.replies.iter().enumerate() {
        let offset = replies.len();
        serde_json::to_writer(&mut replies, reply)?;
        let length = replies.len() - offset;
        words.extend([reply.uses() as usize, index + 1, start + offset, length]);
    }
    let mut bytes: Vec<u8> = words.into_iter().flat_map(to_bytes).collect();
    bytes.extend(replies);
    Ok(bytes)
}

fn to_bytes(word: usize) -> [u8; WORD_BYTES] {
    (word as u64).to_le_bytes()
}

/// The file of a script, locked until this is dropped.
pub struct StoredScript {
    file: File,
    requests: usize,
    count: usize,
    /// [`Replies`] cannot fail, so the first error waits here.
    error: RefCell<Option<io::Error>>,
}

impl StateDir {
    pub fn script(&self, run: u32) -> io::Result<StoredScript> {
        let path = self.file(file_name(run));
        let file = File::options().read(true).write(true).open(path)?;
        file.lock()?;
        let [requests, count] = read_words(&file, 0)?;
        Ok(StoredScript {
            file,
            requests,
            count,
            error: RefCell::default(),
        })
    }

    /// Marks the script's row as played once it has no reply left, so that the next source follows.
    pub fn claim_if_used_up(&self, position: usize, run: u32) -> io::Result<()> {
        if self.script(run)?.next_unused(0).is_some() {
            return Ok(());
        }
        self.index_at(position)?.claim(position)
    }
}

impl StoredScript {
    /// Takes the reply to a user message with these texts, and returns it with its number from 1.
    pub fn take(mut self, texts: &[&str]) -> io::Result<Option<(Reply, usize)>> {
        let number = self.requests + 1;
        self.write_word(0, number);
        let taken = choose(&mut self, texts).map(|reply| (reply, number));
        self.error.take().map_or(Ok(taken), Err)
    }

    /// The same for a side question, which has a number only if a reply's condition fits it.
    pub fn take_by_condition(mut self, texts: &[&str]) -> io::Result<Option<(Reply, usize)>> {
        let number = self.requests + 1;
        let taken = choose_by_condition(&mut self, texts).map(|reply| (reply, number));
        if taken.is_some() {
            self.write_word(0, number);
        }
        self.error.take().map_or(Ok(taken), Err)
    }

    /// The replies without a condition that no request has taken.
    pub fn never_used(self) -> io::Result<Vec<Reply>> {
        let mut unused = Vec::new();
        for index in (0..self.count).filter(|index| self.uses_left(*index) > 0) {
            let reply = self.reply(index);
            if !reply.has_condition() && self.uses_left(index) == reply.uses() {
                unused.push(reply);
            }
        }
        self.error.take().map_or(Ok(unused), Err)
    }

    fn entry(&self, index: usize) -> Entry {
        let words = read_words(&self.file, HEAD_WORDS + index * ENTRY_WORDS);
        let [uses_left, skip_to, offset, length] = self.or_default(words);
        Entry {
            uses_left,
            skip_to: skip_to.max(index + 1),
            offset,
            length,
        }
    }

    fn write_word(&self, position: usize, word: usize) {
        let at = (position * WORD_BYTES) as u64;
        self.or_default(sys::write_at(&self.file, &to_bytes(word), at));
    }

    fn or_default<T: Default>(&self, result: io::Result<T>) -> T {
        result.unwrap_or_else(|error| {
            self.error.borrow_mut().get_or_insert(error);
            T::default()
        })
    }
}

impl Replies for StoredScript {
    fn len(&self) -> usize {
        self.count
    }

    fn first_unused(&self) -> usize {
        0
    }

    fn next_unused(&self, from: usize) -> Option<usize> {
        let mut index = from;
        while index < self.count {
            let entry = self.entry(index);
            if entry.uses_left > 0 {
                break;
            }
            index = entry.skip_to;
        }
        if index > from + 1 {
            self.write_word(HEAD_WORDS + from * ENTRY_WORDS + 1, index);
        }
        (index < self.count).then_some(index)
    }

    fn uses_left(&self, index: usize) -> u32 {
        self.entry(index).uses_left as u32
    }

    fn reply(&self, index: usize) -> Reply {
        let Entry { offset, length, .. } = self.entry(index);
        let mut bytes = vec![0; length];
        let read = sys::read_at(&self.file, &mut bytes, offset as u64);
        self.or_default(read.and_then(|()| Ok(serde_json::from_slice(&bytes)?)))
    }

    fn use_once(&mut self, index: usize) {
        let uses_left = self.entry(index).uses_left.saturating_sub(1);
        self.write_word(HEAD_WORDS + index * ENTRY_WORDS, uses_left);
    }
}

fn read_words<const N: usize>(file: &File, position: usize) -> io::Result<[usize; N]> {
    let mut words = [[0; WORD_BYTES]; N];
    sys::read_at(
        file,
        words.as_flattened_mut(),
        (position * WORD_BYTES) as u64,
    )?;
    Ok(words.map(|bytes| u64::from_le_bytes(bytes) as usize))
}
