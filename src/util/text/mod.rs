//! Shows other people's text as text: on a terminal, in a command, in a report.

/// Escapes everything that a terminal would act on, except LF and tab.
pub fn printable(text: &str) -> String {
    if text
        .bytes()
        .all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t'))
    {
        return text.into();
    }
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if (c.is_control() && !matches!(c, '\n' | '\t')) || reorders(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// One printable line of at most `width` characters.
pub fn excerpt(text: &str, width: usize) -> String {
    let cut = text
        .char_indices()
        .nth(width)
        .map_or(text.len(), |(offset, _)| offset);
    let ellipsis = if cut < text.len() { "…" } else { "" };
    format!("{}{ellipsis}", printable(&text[..cut]).replace('\n', "\\n"))
}

/// The arguments as a shell would need them.
pub fn command_line<S: AsRef<str>>(args: impl IntoIterator<Item = S>) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_=./:,@+".contains(c);
    let quote = |arg: S| match arg.as_ref() {
        word if !word.is_empty() && word.chars().all(plain) => word.to_owned(),
        word => format!("'{}'", word.replace('\'', r"'\''")),
    };
    args.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// "; did you mean …?", if one of `known` is close to `typed`.
pub fn suggestion<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> String {
    let likeness = |name: &str| {
        let last_part = name.rsplit('/').next().unwrap_or(name);
        strsim::jaro_winkler(typed, name).max(strsim::jaro_winkler(typed, last_part))
    };
    let scored = known
        .into_iter()
        .map(|name| (likeness(name.as_ref()), name));
    let best = scored
        .filter(|(score, _)| *score > 0.85)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!("; did you mean `{}`?", name.as_ref()))
        .unwrap_or_default()
}

/// "1 run", "2 runs".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Text for an HTML or XML document, in an element or a quoted attribute.
pub fn markup(text: &str) -> String {
    let entities = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("\"", "&quot;"),
        ("'", "&#39;"),
    ];
    // XML allows neither of these two, even as a reference.
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    entities
        .into_iter()
        .fold(text, |text, (character, entity)| {
            text.replace(character, entity)
        })
}

/// Text for one cell of a Markdown table, with no markup, link or mention in it.
pub fn markdown(text: &str) -> String {
    let text = printable(text);
    let escape = |(at, c): (usize, char)| match c {
        '\n' => " ".into(),
        // Before a space it starts neither a link nor an emoji.
        ':' if text[at + 1..].starts_with(' ') => c.to_string(),
        '&' | '<' | '>' | '@' | ':' | '#' | '$' => format!("&#{};", u32::from(c)),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '!' => format!("\\{c}"),
        _ => c.to_string(),
    };
    text.char_indices().map(escape).collect()
}

/// A whole page that loads nothing and runs nothing. `body` is HTML.
pub fn html_page(title: &str, body: &str) -> String {
    format!(
        include_str!("page.html"),
        title = markup(title),
        style = include_str!("page.css"),
        body = body
    )
}
