//! The HTTP server, and its choice of a reply for each request.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::{McpTools, Reply, Script, mcp};

/// A running stand-in. It listens on loopback only, and stops when dropped.
pub struct StandIn {
    address: SocketAddr,
    book: Shared,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl StandIn {
    /// Starts serving `script` on a free port.
    pub fn start(script: &Script) -> io::Result<Self> {
        let uses = |reply: &Reply| (reply.clone(), reply.times.map_or(1, Into::into));
        Self::serve(Book { replies: script.replies.iter().map(uses).collect(), ..Book::default() })
    }

    /// Starts a server that answers every request with 400 and `message`.
    pub fn refusing(message: &str) -> io::Result<Self> {
        Self::serve(Book { refusal: Some(message.into()), ..Book::default() })
    }

    fn serve(book: Book) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let book = Shared(Arc::new(Mutex::new(book)));
        let app = Router::new()
            .route("/v1/messages", post(messages))
            .route("/v1/messages/count_tokens", post(count_tokens))
            .route("/mcp/{server}", post(mcp_request))
            .layer(DefaultBodyLimit::disable())
            .with_state(book.clone());

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(move || {
            runtime.spawn(axum::serve(listener, app).into_future());
            let _ = runtime.block_on(stopped);
        });
        Ok(StandIn { address, book, running: Some((stop, thread)) })
    }

    /// The value for `ANTHROPIC_BASE_URL`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Serves these MCP servers, and returns the address of each.
    pub fn serve_mcp_tools(&self, servers: McpTools) -> BTreeMap<String, String> {
        let urls = servers
            .keys()
            .enumerate()
            .map(|(number, name)| (name.clone(), format!("{}/mcp/{number}", self.url())))
            .collect();
        self.book.lock().mcp_tools = servers.into_values().collect();
        urls
    }

    /// What has been served so far, without the CLI's side requests.
    pub fn served(&self) -> Vec<Reply> {
        self.book.lock().served.clone()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Book>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Book> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
struct Book {
    /// Each reply, and how many requests it has yet to answer.
    replies: Vec<(Reply, u32)>,
    refusal: Option<String>,
    mcp_tools: Vec<Vec<String>>,
    served: Vec<Reply>,
    sessions_with_tools: HashSet<String>,
}

impl Book {
    /// The reply, and its number among those served.
    fn answer(&mut self, request: &Value) -> (Reply, usize) {
        let messages = request["messages"].as_array().into_iter().flatten();
        let latest = messages.rev().find(|message| message["role"] == "user");
        let latest = latest.map(|message| texts(&message["content"])).unwrap_or_default();
        if self.refusal.is_none() && self.is_side_request(request, &latest) {
            let usage = ["input_tokens", "output_tokens"]
                .map(|name| (name.to_owned(), 0.into()))
                .into_iter()
                .collect();
            return (Reply { text: Some("ok".into()), usage, ..Reply::default() }, 0);
        }
        let fits = |reply: &Reply| {
            reply.when.as_ref().is_none_or(|wanted| latest.iter().any(|text| text.contains(wanted)))
        };
        let reply = match self.replies.iter_mut().find(|(reply, left)| *left > 0 && fits(reply)) {
            Some((reply, left)) => {
                *left -= 1;
                Some(reply.clone())
            }
            // Repeating a tool call would never end.
            None => self
                .replies
                .iter()
                .map(|(reply, _)| reply)
                .rfind(|r| fits(r))
                .filter(|r| r.tools.is_empty())
                .cloned(),
        };
        let error = self
            .refusal
            .clone()
            .or(Some("the API script has no reply left for this request".into()));
        let reply = reply.unwrap_or(Reply { status: Some(400), error, ..Reply::default() });
        self.served.push(reply.clone());
        (reply, self.served.len())
    }

    /// Warm-ups, quota checks and small-model chores are no part of the conversation.
    fn is_side_request(&mut self, request: &Value, latest: &[&str]) -> bool {
        let session = request["metadata"]["user_id"].to_string();
        let small_model = request["model"].as_str().is_some_and(|model| model.contains("haiku"));
        if latest.last() == Some(&"Warmup") || request["max_tokens"] == 1 {
            return true;
        }
        match request["tools"].as_array() {
            None => small_model,
            Some(tools) if tools.is_empty() => {
                small_model && self.sessions_with_tools.contains(&session)
            }
            Some(_) => {
                self.sessions_with_tools.insert(session);
                false
            }
        }
    }
}

/// The texts in a message's content, tool results included.
fn texts(content: &Value) -> Vec<&str> {
    match content {
        Value::String(text) => vec![text],
        Value::Array(blocks) => blocks
            .iter()
            .flat_map(|block| [&block["text"], &block["content"]])
            .flat_map(texts)
            .collect(),
        _ => Vec::new(),
    }
}

async fn messages(State(book): State<Shared>, body: Bytes) -> Response {
    let Ok(request) =
        serde_json::from_str::<Value>(&crate::decode::mend(&String::from_utf8_lossy(&body)).0)
    else {
        return (StatusCode::BAD_REQUEST, "the request is not JSON").into_response();
    };
    let (reply, number) = book.lock().answer(&request);
    sleep(Duration::from_millis(reply.delay_ms)).await;

    let status =
        reply.status.and_then(|status| StatusCode::from_u16(status).ok()).unwrap_or(StatusCode::OK);
    let model = request["model"].as_str().unwrap_or_default();
    let (status, content_type, body) = if status == StatusCode::OK && request["stream"] == true {
        let frame = |event: &Value| {
            let kind = event["type"].as_str().unwrap_or_default();
            let pause = if kind == "content_block_delta" { reply.delta_delay_ms } else { 0 };
            (pause, format!("event: {kind}\ndata: {event}\n\n"))
        };
        let frames = reply
            .events(number, model)
            .iter()
            .take(reply.cut_after.unwrap_or(usize::MAX))
            .map(frame)
            .collect();
        (status, "text/event-stream", paced(frames, reply.cut_after.is_some()))
    } else if status != StatusCode::OK || reply.error.is_some() {
        let status =
            if status == StatusCode::OK { StatusCode::INTERNAL_SERVER_ERROR } else { status };
        (status, "application/json", reply.error_body().to_string().into())
    } else if reply.cut_after.is_some() {
        (status, "application/json", paced(vec![(0, "{".into())], true))
    } else {
        (status, "application/json", reply.message(number, model).to_string().into())
    };
    (status, [(header::CONTENT_TYPE, content_type)], reply.headers, body).into_response()
}

/// A body of pieces, each after its pause in milliseconds, that may end in a dropped connection.
fn paced(pieces: Vec<(u64, String)>, cut: bool) -> Body {
    // An error right after ready pieces would discard them: the pause lets them reach the CLI.
    let failure = cut.then(|| (50, Err(io::Error::other("cut by the script"))));
    let items = pieces.into_iter().map(|(pause, piece)| (pause, Ok(piece))).chain(failure);
    Body::from_stream(stream::iter(items).then(|(pause, item)| async move {
        if pause > 0 {
            sleep(Duration::from_millis(pause)).await;
        }
        item
    }))
}

async fn mcp_request(
    State(book): State<Shared>,
    Path(server): Path<usize>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let tools = book.lock().mcp_tools.get(server).cloned();
    mcp::serve(tools.unwrap_or(mcp::USUAL_TOOLS.map(String::from).into()), headers, body).await
}

async fn count_tokens(body: Bytes) -> impl IntoResponse {
    const BYTES_PER_TOKEN: usize = 4;
    (
        [(header::CONTENT_TYPE, "application/json")],
        json!({"input_tokens": body.len() / BYTES_PER_TOKEN}).to_string(),
    )
}
