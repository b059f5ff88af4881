use predicates::str::contains;

use crate::support::TestDir;

#[test]
fn the_reference_transport_survives() {
    TestDir::new()
        .cli("fuzz --strict --seed 1 --cases 100")
        .success()
        .stdout(contains("no failure in 100 streams"));
}
