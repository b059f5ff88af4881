//! Splits a shell command into simple commands, as far as permission rules need it.

/// A simple command: what stands between `&&`, `||`, `;`, `|` and line ends.
#[derive(Debug, Default, PartialEq)]
pub struct Part {
    /// As it was written, without redirections.
    pub text: String,
    /// The program and its arguments, without quotes.
    pub words: Vec<String>,
    /// The files that it redirects output to.
    pub writes: Vec<String>,
    /// The files that it redirects input from.
    pub reads: Vec<String>,
}

/// Syntax that keeps a command from being checked before it runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unchecked {
    Variable,
    NestedCommand,
    Group,
    Background,
    /// The fake does not know how the real CLI takes it.
    Other,
}

/// The real CLI knows the values of these, and of any that the command sets itself.
const KNOWN_VARIABLES: [&str; 6] = ["HOME", "PWD", "PATH", "USER", "SHELL", "TMPDIR"];

pub fn parse(command: &str) -> Result<Vec<Part>, Unchecked> {
    let mut parser = Parser {
        rest: command,
        here_document: None,
    };
    let mut parts = Vec::new();
    let mut part = Part::default();
    loop {
        parser.rest = parser.rest.trim_start_matches([' ', '\t']);
        if parser.takes("\\\n") || parser.redirection(&mut part)? {
            continue;
        }
        let is_last = parser.rest.is_empty();
        if is_last || parser.separator()? {
            if part != Part::default() {
                parts.push(std::mem::take(&mut part));
            }
            if is_last {
                return Ok(parts);
            }
            continue;
        }
        let start = parser.rest;
        let word = match parser.word() {
            Err(Unchecked::Variable) if parts.iter().any(Part::is_assignment) => {
                return Err(Unchecked::Other);
            }
            word => word?,
        };
        if !part.words.is_empty() {
            part.text.push(' ');
        }
        part.text
            .push_str(&start[..start.len() - parser.rest.len()]);
        part.words.push(word);
    }
}

impl Part {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The arguments that are not options.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.arguments()
            .iter()
            .map(String::as_str)
            .filter(|word| !word.starts_with('-'))
    }

    pub fn is_assignment(&self) -> bool {
        self.program().contains('=')
    }
}

struct Parser<'a> {
    rest: &'a str,
    /// The word that ends the here-document which starts on the next line.
    here_document: Option<String>,
}

impl Parser<'_> {
    fn takes(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(text) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn takes_any(&mut self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.takes(text))
    }

    fn next(&mut self) -> Result<char, Unchecked> {
        let letter = self.rest.chars().next().ok_or(Unchecked::Other)?;
        self.rest = &self.rest[letter.len_utf8()..];
        Ok(letter)
    }

    fn until(&mut self, end: &str) -> Result<&str, Unchecked> {
        let (text, rest) = self.rest.split_once(end).ok_or(Unchecked::Other)?;
        self.rest = rest;
        Ok(text)
    }

    fn separator(&mut self) -> Result<bool, Unchecked> {
        if self.rest.starts_with('\n')
            && let Some(end) = self.here_document.take()
        {
            self.until(&format!("\n{end}"))?;
            return Ok(true);
        }
        if self.takes_any(&["&&", "||", "|&", "|", ";", "\n"]) {
            return Ok(true);
        }
        match self.rest.chars().next() {
            Some('&') => Err(Unchecked::Background),
            Some('(' | '{') => Err(Unchecked::Group),
            Some(')' | '#') => Err(Unchecked::Other),
            _ => Ok(false),
        }
    }

    fn redirection(&mut self, part: &mut Part) -> Result<bool, Unchecked> {
        if self.takes_any(&["2>&1", "1>&2", ">&2"]) {
            return Ok(true);
        }
        if self.takes("<<") {
            if !self.rest.trim_start().starts_with(['\'', '"']) {
                return Err(Unchecked::Other);
            }
            self.here_document = Some(self.word()?);
        } else if self.takes("<") {
            part.reads.push(self.word()?);
        } else if self.takes_any(&["&>>", "&>", "1>>", "1>", "2>>", "2>", ">>", ">"]) {
            let file = self.word()?;
            if file != "/dev/null" {
                part.writes.push(file);
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn word(&mut self) -> Result<String, Unchecked> {
        self.rest = self.rest.trim_start_matches(' ');
        let ends_word = |rest: &str| {
            rest.is_empty()
                || rest.starts_with([' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')'])
        };
        if ends_word(self.rest) {
            return Err(Unchecked::Other);
        }
        let mut word = String::new();
        while !ends_word(self.rest) {
            match self.next()? {
                '\'' => word.push_str(self.until("'")?),
                '"' => self.double_quoted(&mut word)?,
                '\\' => word.push(self.next()?),
                letter => word.push(self.literal(letter)?),
            }
        }
        Ok(word)
    }

    fn double_quoted(&mut self, word: &mut String) -> Result<(), Unchecked> {
        // The usual way to give a commit a message of several lines is plain text to the CLI.
        if self.takes("$(cat <<'") {
            let end = format!("\n{}\n)", self.until("'\n")?);
            word.push_str(self.until(&end)?);
        }
        loop {
            match self.next()? {
                '"' => return Ok(()),
                '\\' if self.rest.starts_with(['"', '\\', '$', '`']) => word.push(self.next()?),
                letter => word.push(self.literal(letter)?),
            }
        }
    }

    /// The letter that was just taken, unless it starts an expansion.
    fn literal(&self, letter: char) -> Result<char, Unchecked> {
        let name = self.rest.trim_start_matches('{');
        match letter {
            '`' => Err(Unchecked::NestedCommand),
            '$' if self.rest.starts_with("((") => Err(Unchecked::Other),
            '$' if self.rest.starts_with('(') => Err(Unchecked::NestedCommand),
            '$' if KNOWN_VARIABLES.iter().any(|known| name.starts_with(known)) => {
                Err(Unchecked::Other)
            }
            '$' if name
                .starts_with(|next: char| next.is_alphanumeric() || "_?$!@#*".contains(next)) =>
            {
                Err(Unchecked::Variable)
            }
            _ => Ok(letter),
        }
    }
}
