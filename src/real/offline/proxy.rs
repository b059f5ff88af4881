//! The proxy variables. The CLI reads the lower-case name of each first.

use std::collections::BTreeMap;
use std::net::SocketAddr;

const PROXIES: [&str; 2] = ["https_proxy", "http_proxy"];
const EXCEPTIONS: [&str; 2] = ["no_proxy", "NO_PROXY"];

/// Whether this variable names a proxy or the exceptions to one.
pub fn is_proxy_variable(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with("_proxy")
}

/// The variables that make `server` the proxy for every address but its own and `direct`.
pub fn send_everything_to(
    server: SocketAddr,
    direct: Option<SocketAddr>,
) -> BTreeMap<&'static str, String> {
    let exceptions = direct.map_or(server.to_string(), |direct| format!("{server},{direct}"));
    let mut variables = BTreeMap::new();
    variables.extend(PROXIES.map(|name| (name, format!("http://{server}"))));
    variables.extend(EXCEPTIONS.map(|name| (name, exceptions.clone())));
    variables
}

/// The proxies that `env` names, under their lower-case names. One that it lacks is empty.
pub fn proxies_of(env: &BTreeMap<String, String>) -> [(&'static str, String); 2] {
    PROXIES.map(|name| (name, either_case(env, name).to_owned()))
}

/// The exceptions that `env` names, and loopback. Without it, a request to loopback goes to a proxy.
pub fn bypass_for_loopback(env: &BTreeMap<String, String>) -> [(&'static str, String); 2] {
    let exceptions = match either_case(env, "no_proxy") {
        "" => "127.0.0.1".to_owned(),
        "*" => "*".to_owned(),
        others if others.split(',').any(|host| host == "127.0.0.1") => others.to_owned(),
        others => format!("{others},127.0.0.1"),
    };
    EXCEPTIONS.map(|name| (name, exceptions.clone()))
}

fn either_case<'a>(env: &'a BTreeMap<String, String>, name: &str) -> &'a str {
    let values = [env.get(name), env.get(&name.to_ascii_uppercase())];
    values
        .into_iter()
        .flatten()
        .find(|value| !value.is_empty())
        .map_or("", String::as_str)
}
