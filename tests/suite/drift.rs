//! `drift` on a script that stands for a release. `cargo xtask interop` runs it on real ones.

use predicates::str::contains;
use serde_json::{Value, json};

use crate::support::{OutputText, STREAM_JSON, TestDir, json_lines};

/// Makes `real` a release whose result has this cost.
fn install_release(dir: &TestDir, version: &str, cost: Value) {
    let result = json!({
        "type": "result", "subtype": "success", "is_error": false,
        "result": "Hi.", "total_cost_usd": cost,
    });
    let answer_version =
        format!(r#"[ "$1" = --version ] && echo '{version} (Claude Code)' && exit"#);
    dir.script("real", &format!("{answer_version}\necho '{result}'"));
}

fn with_recording() -> TestDir {
    let dir = TestDir::new();
    install_release(&dir, "2.1.1", json!(0.5));
    let record = format!("record -o c --claude ./real -- claude -p hi {STREAM_JSON}");
    dir.cli(&record).success();
    dir
}

#[test]
fn other_values_are_no_drift() {
    let dir = with_recording();
    let recorded = dir.read("c");
    install_release(&dir, "2.1.2", json!(0.75));
    dir.cli("drift c --claude ./real --update")
        .success()
        .stdout("c: no drift\n")
        .stderr("");
    assert_eq!(dir.read("c"), recorded);
}

#[test]
fn another_type_is_reported_and_saved_only_with_update() {
    let dir = with_recording();
    let recorded = dir.read("c");
    install_release(&dir, "2.1.2", json!("0.5"));
    let change = "+ field result/success .total_cost_usd: string";
    dir.cli("drift c --claude ./real")
        .code(1)
        .stdout(contains("c: drifts\n"))
        .stdout(contains(change))
        .stderr("");
    let as_json = dir.cli("drift c --claude ./real --json").code(1);
    let report = &json_lines(&as_json.stdout_text())[0];
    assert_eq!([&report["from"], &report["to"]], ["2.1.1", "2.1.2"]);
    assert_eq!(dir.read("c"), recorded);

    dir.cli("drift c --claude ./real --update")
        .success()
        .stdout(contains(change));
    dir.cli("drift c --claude ./real")
        .success()
        .stdout("c: no drift\n");
    dir.cli(&format!("replay c -- claude -p hi {STREAM_JSON}"))
        .success()
        .stdout(contains(r#""total_cost_usd":"0.5""#));
}
