//! An HTTP server that a test plays, request by request.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;
use toolspool_testkit::{Timed, wait};

/// A listener on a free loopback port.
pub struct Web(TcpListener);

/// A request and its connection. Dropping the exchange ends the response.
pub struct Exchange {
    /// The method and the path.
    pub target: String,
    headers: HashMap<String, String>,
    pub body: String,
    connection: BufReader<Timed<TcpStream>>,
}

impl Web {
    pub fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.0.local_addr().unwrap())
    }

    /// Waits for the next connection, and reads its request.
    #[track_caller]
    pub fn next(&self) -> Exchange {
        let listener = self.0.try_clone().unwrap();
        let (stream, _) = wait::for_call("accepting the wrapper's request", move || {
            listener.accept().unwrap()
        });
        let mut connection = BufReader::new(Timed::new("the wrapper's connection", stream));

        let mut lines = connection.by_ref().lines().map(Result::unwrap);
        let target = lines.next().unwrap().replace(" HTTP/1.1", "");
        let mut headers = HashMap::new();
        for line in lines.take_while(|line| !line.is_empty()) {
            if let Some((name, value)) = line.split_once(": ") {
                headers.insert(name.to_owned(), value.to_owned());
            }
        }

        let length = match headers.get("content-length") {
            Some(length) => length.parse().unwrap(),
            None => 0,
        };
        let body = std::io::read_to_string(connection.by_ref().take(length)).unwrap();
        Exchange {
            target,
            headers,
            body,
            connection,
        }
    }
}

impl Exchange {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// Starts the response. `head` holds the status, and then a line for each header.
    pub fn respond(mut self, head: &str, body: &str) -> Self {
        let head = head.replace('\n', "\r\n");
        let response = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}");
        self.write(&response);
        self
    }

    pub fn json(self, body: &Value) {
        self.respond("200 OK\ncontent-type: application/json", &body.to_string());
    }

    pub fn stream(self, events: &str) -> Self {
        self.respond(
            "200 OK\ncontent-type: text/event-stream; charset=utf-8",
            events,
        )
    }

    /// Adds to the response. A failure is ignored, because the wrapper may have hung up.
    pub fn write(&mut self, text: &str) {
        let _ = self.connection.get_mut().write_all(text.as_bytes());
    }

    pub fn await_hang_up(mut self) {
        assert_eq!(self.connection.read(&mut [0]).unwrap_or(0), 0);
    }
}
