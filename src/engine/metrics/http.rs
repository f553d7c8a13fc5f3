//! As much HTTP as a scrape needs: one request for each connection, and an answer that is streamed.

use std::convert::Infallible;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::Scrape;
use crate::engine::runtime::tasks::spawn_local;

/// Few enough to leave the engine its file descriptors.
const CONNECTIONS: usize = 256;
/// Each answer that is being written holds a thread, and a snapshot of the counters.
const ANSWERS: usize = 8;
const LARGEST_REQUEST: u64 = 16 << 10;
const CHUNK: usize = 64 << 10;
/// How long a client may take over its request, or over one chunk of the answer.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

enum Request {
    Metrics { head_only: bool, chunked: bool },
    Other { status: &'static str, body: &'static str },
}

pub async fn serve(listener: std::net::TcpListener, scrape: Rc<dyn Fn() -> Scrape>) -> io::Result<Infallible> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let (connections, answers) = (Arc::new(Semaphore::new(CONNECTIONS)), Rc::new(Semaphore::new(ANSWERS)));
    loop {
        let place = connections.clone().acquire_owned().await;
        let Ok((mut stream, _)) = listener.accept().await else {
            sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        let (scrape, answers) = (scrape.clone(), answers.clone());
        spawn_local(async move {
            let _place = place;
            match timeout(PATIENCE, read_request(&mut stream)).await?? {
                Request::Other { status, body } => {
                    let headers = format!("Allow: GET, HEAD\r\nContent-Length: {}\r\n", body.len());
                    send(&mut stream, (head(status, &headers) + body).as_bytes()).await
                }
                Request::Metrics { head_only: true, .. } => send(&mut stream, head("200 OK", "").as_bytes()).await,
                Request::Metrics { chunked, .. } => {
                    let _turn = answers.acquire().await;
                    answer(&mut stream, scrape(), chunked).await
                }
            }
        });
    }
}

async fn read_request(stream: &mut TcpStream) -> io::Result<Request> {
    let other = |status, body| Ok(Request::Other { status, body });
    let (mut bytes, mut stream) = (Vec::new(), stream.take(LARGEST_REQUEST));
    while stream.read_buf(&mut bytes).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes).map(|status| status.is_complete()) {
            Ok(true) => {}
            Ok(false) => continue,
            Err(_) => break,
        }
        return match (request.method, request.path.and_then(|path| path.split('?').next())) {
            (Some(method @ ("GET" | "HEAD")), Some("/metrics")) => {
                Ok(Request::Metrics { head_only: method == "HEAD", chunked: request.version == Some(1) })
            }
            (_, Some("/metrics")) => other("405 Method Not Allowed", "use GET\n"),
            _ => other("404 Not Found", "fabtop serves /metrics\n"),
        };
    }
    other("400 Bad Request", "expected an HTTP request of at most 16 KiB\n")
}

fn head(status: &str, headers: &str) -> String {
    format!("HTTP/1.1 {status}\r\nContent-Type: {CONTENT_TYPE}\r\nConnection: close\r\n{headers}\r\n")
}

async fn send(stream: &mut TcpStream, bytes: &[u8]) -> io::Result<()> {
    timeout(PATIENCE, stream.write_all(bytes)).await?
}

/// Chunks let the client tell a whole answer from one that was cut off. HTTP/1.0 has none.
async fn answer(stream: &mut TcpStream, scrape: Scrape, chunked: bool) -> io::Result<()> {
    let (sender, mut chunks) = mpsc::channel(2);
    let writing = spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(CHUNK, Chunks { sender, framed: chunked });
        scrape.write(&mut out).and_then(|()| out.flush())
    });
    stream.set_nodelay(true)?;
    send(stream, head("200 OK", if chunked { "Transfer-Encoding: chunked\r\n" } else { "" }).as_bytes()).await?;
    while let Some(chunk) = chunks.recv().await {
        send(stream, &chunk).await?;
    }
    writing.await??;
    send(stream, if chunked { b"0\r\n\r\n" } else { b"" }).await
}

struct Chunks {
    sender: mpsc::Sender<Vec<u8>>,
    framed: bool,
}

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = format!("{:x}\r\n", bytes.len());
        let chunk = if self.framed { [size.as_bytes(), bytes, b"\r\n"].concat() } else { bytes.to_vec() };
        self.sender.blocking_send(chunk).map_err(|_| ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
