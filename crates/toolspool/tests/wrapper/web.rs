//! An HTTP server that a test plays, request by request.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

pub struct Web(TcpListener);

/// A request, and its connection. Dropping it ends the response.
pub struct Visit {
    /// The method and the path.
    pub target: String,
    headers: HashMap<String, String>,
    pub body: String,
    connection: BufReader<TcpStream>,
}

impl Web {
    pub fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.0.local_addr().unwrap())
    }

    pub fn next(&self) -> Visit {
        let mut connection = BufReader::new(self.0.accept().unwrap().0);
        let mut head = connection
            .by_ref()
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty());
        let target = head.next().unwrap().replace(" HTTP/1.1", "");
        let header = |line: String| {
            line.split_once(": ")
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
        };
        let headers: HashMap<_, _> = head.filter_map(header).collect();
        let mut body = String::new();
        let length = headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap());
        connection
            .by_ref()
            .take(length)
            .read_to_string(&mut body)
            .unwrap();
        Visit {
            target,
            headers,
            body,
            connection,
        }
    }
}

impl Visit {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// `head` is the status, then any headers.
    pub fn respond(mut self, head: &str, body: &str) -> Self {
        self.write(&format!(
            "HTTP/1.1 {}\r\nconnection: close\r\n\r\n{body}",
            head.replace('\n', "\r\n")
        ));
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

    /// The wrapper may have hung up.
    pub fn write(&mut self, text: &str) {
        let _ = self.connection.get_mut().write_all(text.as_bytes());
    }

    pub fn await_hang_up(mut self) {
        assert_eq!(self.connection.read(&mut [0]).unwrap_or(0), 0);
    }
}
