//! A cassette as a dialogue.

use crate::cassette::{Cassette, Frame, Run, Stream};
use crate::decode::{Event, Kind};
use crate::protocol::in_few_words;
use crate::util::text::{command_line, counted, excerpt};

const WIDTH: usize = 200;

/// Renders `cassette` for a terminal. `>>` is from the host, `<<` is stdout, `!!` is stderr
/// and `**` is an effect.
pub fn show(name: &str, cassette: &Cassette) -> String {
    let header = &cassette.header;
    let mut title = format!("{name}: {}", header.source);
    for (lead, detail) in [
        (" from ", &header.base),
        (", CLI ", &header.cli),
        (", ", &header.date),
    ] {
        if let Some(detail) = detail {
            title += lead;
            title += detail;
        }
    }
    let mut lines = vec![title];
    lines.extend(header.about.clone());
    lines.extend(header.masks.iter().map(|mask| format!("mask: {mask}")));
    lines.extend(
        cassette
            .faults
            .iter()
            .map(|fault| format!("fault: {fault}")),
    );
    for (number, run) in (1..).zip(&cassette.runs) {
        lines.extend([
            String::new(),
            format!("run {number}: claude {}", command_line(&run.start.argv)),
        ]);
        dialogue(run, &mut lines);
        lines.extend(
            run.verdicts()
                .iter()
                .map(|verdict| format!("verdict: {}", verdict.summary())),
        );
    }
    lines
        .iter()
        .map(|line| excerpt(line, 2 * WIDTH) + "\n")
        .collect()
}

fn dialogue(run: &Run, lines: &mut Vec<String>) {
    let mut deltas = 0;
    for (ms, frame) in &run.frames {
        let said = match frame {
            Frame::Data(stream, bytes) => {
                let text = String::from_utf8_lossy(bytes);
                let event = Event::parse(&text);
                if event
                    .as_ref()
                    .is_some_and(|event| matches!(event.kind, Kind::Stream(_)))
                {
                    deltas += 1;
                    continue;
                }
                let arrow = match stream {
                    Stream::Stdin => ">>",
                    Stream::Stdout => "<<",
                    Stream::Stderr => "!!",
                };
                format!("{arrow} {}", in_few_words(&text, event))
            }
            Frame::Eof => ">> end of input".into(),
            Frame::Signal(name) => format!(">> {name}"),
            Frame::Exit(exit) => format!("   {exit}"),
            Frame::Effect(effect) => {
                let summary = effect.summary();
                lines.extend(summary.iter().map(|what| format!("{ms:>7} ms ** {what}")));
                continue;
            }
            Frame::Start(_) => continue,
        };
        lines.push(format!("{ms:>7} ms {said}"));
    }
    if run.exit().is_none() {
        lines.push("the recording was cut here".into());
    }
    if deltas > 0 {
        lines.push(format!("not shown: {}", counted(deltas, "stream event")));
    }
}
