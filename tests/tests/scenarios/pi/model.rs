//! A scripted model behind OpenAI's chat completions API, on loopback.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use hookgate_tests::{Value, json};

#[derive(Default)]
pub(super) struct Script {
    /// Each entry is the tool calls of one reply. With none left the model says "done".
    pub(super) replies: VecDeque<Vec<(String, Value)>>,
    pub(super) requests: Vec<Value>,
}

/// Returns the port.
pub(super) fn start(script: Arc<Mutex<Script>>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(stream, &script))));
    port
}

fn answer(stream: TcpStream, script: &Mutex<Script>) -> std::io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let headers: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = headers.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let request: Value = serde_json::from_reader(reader.take(length.unwrap_or(0)))?;
    let mut script = script.lock().unwrap();
    script.requests.push(request);
    let turn = script.requests.len();
    let (delta, finish) = match script.replies.pop_front() {
        None => (json!({"content": "done"}), "stop"),
        Some(calls) => {
            let calls = calls.iter().enumerate().map(|(index, (name, input))| {
                let function = json!({"name": name, "arguments": input.to_string()});
                json!({"index": index, "id": format!("call_{turn}_{index}"), "type": "function", "function": function})
            });
            (json!({"tool_calls": calls.collect::<Value>()}), "tool_calls")
        }
    };
    let first = json!({"choices": [{"index": 0, "delta": delta}]});
    let last = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]});
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    (&stream).write_all(format!("{head}data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n").as_bytes())
}
