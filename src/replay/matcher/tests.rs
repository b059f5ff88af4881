use serde_json::json;

use super::*;
use crate::replay::compile::CassetteInput;
use crate::replay::failure::HostFailure;
use crate::replay::fixtures::{Compiled, STREAMS, context, recording, turn};
use crate::replay::store::ReplayOptions;

/// The position of the chosen row, or else the fields that differ from the nearest.
fn choose(compiled: &Compiled, words: &str, prompts: &[&str]) -> Result<usize, Vec<String>> {
    let context = context(&compiled.manifest, words, &[]);
    let mut sent = Prompts::default();
    prompts
        .iter()
        .for_each(|prompt| sent.push(&context, prompt));
    let options = LiveOptions::new(&context, None, None);
    let matcher = Matcher {
        context: &context,
        options: &options,
        prompts: Some(&sent),
        playing: None,
    };
    let mut tape = compiled.tape();
    if let Some((position, _)) =
        matcher.choose(compiled.rows.iter().copied().enumerate(), &mut tape)
    {
        return Ok(position);
    }
    Err(match matcher.explain(&compiled.rows, &mut tape) {
        HostFailure::Unmatched { differences, .. } => {
            differences.into_iter().map(|each| each.what).collect()
        }
        HostFailure::AllPlayed { .. } => Vec::new(),
        other => panic!("{other}"),
    })
}

fn differing(fields: &[&str]) -> Result<usize, Vec<String>> {
    Err(fields.iter().map(|field| field.to_string()).collect())
}

fn three_runs(options: ReplayOptions) -> Compiled {
    let text = || vec![json!({"stdout": "Yes.\n"})];
    let runs = [
        ("-p one --model haiku", text()),
        ("-p <cassette:cwd>/a", text()),
        (STREAMS, [turn("first", &[]), turn("second", &[])].concat()),
    ];
    Compiled::new(vec![recording(&runs)], options)
}

#[test]
fn a_call_gets_its_own_turn_or_the_fields_that_differ() {
    let compiled = three_runs(ReplayOptions::default());
    for (words, prompts, expected) in [
        ("--model=haiku -p", &["one"][..], Ok(0)),
        ("-p", &["/work/a"], Ok(1)),
        (STREAMS, &["first"], Ok(2)),
        (STREAMS, &["first", "second"], Ok(3)),
        ("-p --output-format json", &["first"], Ok(2)),
        ("-p --model opus", &["one"], differing(&["model"])),
        ("-p", &["/elsewhere/a"], differing(&["prompt"])),
        (STREAMS, &["other", "second"], differing(&["prompt"])),
        (
            "-p --model haiku --output-format json",
            &["one"],
            differing(&["output-format"]),
        ),
    ] {
        assert_eq!(
            choose(&compiled, words, prompts),
            expected,
            "{words} {prompts:?}"
        );
    }
}

#[test]
fn an_ignored_field_may_differ() {
    let compiled = three_runs(ReplayOptions {
        ignore: vec!["model".into()],
        ..ReplayOptions::default()
    });
    assert_eq!(choose(&compiled, "-p --model opus", &["one"]), Ok(0));
}

#[test]
fn a_played_turn_is_chosen_again_only_with_repeat() {
    for (repeat, expected) in [(false, differing(&[])), (true, Ok(1))] {
        let builtins =
            ["api/overloaded", "hello"].map(|name| CassetteInput::builtin(name).unwrap());
        let mut compiled = Compiled::new(
            builtins.into(),
            ReplayOptions {
                repeat,
                ..ReplayOptions::default()
            },
        );
        for position in 0..2 {
            assert_eq!(choose(&compiled, "-p --model any", &["any"]), Ok(position));
            compiled.rows[position].played = true;
        }
        assert_eq!(choose(&compiled, "-p", &["any"]), expected);
    }
}
