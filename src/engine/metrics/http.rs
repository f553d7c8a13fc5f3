//! As much HTTP as a scrape needs: one request for each connection, and an answer that is streamed.

use std::convert::Infallible;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::rc::Rc;
use std::time::Duration;

use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::api::seats::{Seat, Seats};
use crate::engine::runtime::tasks::{off_thread, spawn_local};

/// Few enough to leave the engine its file descriptors.
const CONNECTIONS: usize = 256;
/// Each answer that is being written holds a thread, and a snapshot of the counters.
const ANSWERS: usize = 8;
const LARGEST_REQUEST: u64 = 16 << 10;
const MOST_HEADERS: usize = 100;
const CHUNK: usize = 64 << 10;
/// Left to itself the kernel takes 4 MiB, all of which would be written for a client before it showed as stalled.
const SEND_BUFFER: usize = 256 << 10;
/// How long a client may take over its request, or over one chunk of the answer.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
/// The same, while another client waits for its place. It leaves room for one retransmit by TCP, which takes 200 ms.
const CLIENT_TIMEOUT_WHEN_FULL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The body of one answer, which is written on another thread.
pub trait Page: Send + 'static {
    fn write_to(&self, out: &mut dyn Write) -> io::Result<()>;
}

impl Page for super::Scrape {
    fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write(out)
    }
}

enum Request {
    Get(Framing),
    Head,
    Other { status: &'static str, body: &'static str },
}

/// How the end of an answer is marked.
#[derive(Clone, Copy, PartialEq)]
enum Framing {
    /// By an empty chunk, so the client can tell a whole answer from one that was cut off (RFC 9112, section 7.1).
    Chunked,
    /// HTTP/1.0 has no chunks.
    UntilClosed,
}

pub async fn serve<P: Page>(
    listener: std::net::TcpListener,
    page: Rc<impl Fn() -> P + ?Sized + 'static>,
) -> io::Result<Infallible> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let connections = Seats::new(CONNECTIONS, CLIENT_TIMEOUT_WHEN_FULL);
    let answers = Seats::new(ANSWERS, CLIENT_TIMEOUT_WHEN_FULL);
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        let connection = connections.take().await;
        let answers = answers.clone();
        let page = page.clone();
        spawn_local(async move { respond(stream, connection, &answers, || page()).await });
    }
}

async fn respond<P: Page>(
    mut stream: TcpStream,
    connection: Seat,
    answers: &Seats,
    page: impl FnOnce() -> P,
) -> io::Result<()> {
    let request = connection.wait_for_client(async { timeout(CLIENT_TIMEOUT, read_request(&mut stream)).await? });
    match request.await? {
        Request::Other { status, body } => {
            let headers = format!("Allow: GET, HEAD\r\nContent-Length: {}\r\n", body.len());
            send(&mut stream, &connection, (head(status, &headers) + body).as_bytes()).await
        }
        Request::Head => send(&mut stream, &connection, head("200 OK", "").as_bytes()).await,
        Request::Get(framing) => {
            // Those who queue here can lose their connection too, or enough of them would keep a newcomer out.
            let turn = connection.wait_for_client(async { Ok(answers.take().await) }).await?;
            send_page(&mut stream, &turn, page(), framing).await
        }
    }
}

async fn read_request(stream: &mut TcpStream) -> io::Result<Request> {
    let mut stream = stream.take(LARGEST_REQUEST);
    let mut bytes = Vec::new();
    while stream.read_buf(&mut bytes).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes) {
            Ok(httparse::Status::Complete(_)) => return Ok(classify(&request)),
            Ok(httparse::Status::Partial) => {}
            Err(_) => break,
        }
    }
    Ok(Request::Other { status: "400 Bad Request", body: "expected an HTTP request of at most 16 KiB\n" })
}

fn classify(request: &httparse::Request) -> Request {
    if request.path.and_then(|path| path.split('?').next()) != Some("/metrics") {
        return Request::Other { status: "404 Not Found", body: "fabtop serves /metrics\n" };
    }
    match request.method {
        Some("GET") if request.version == Some(1) => Request::Get(Framing::Chunked),
        Some("GET") => Request::Get(Framing::UntilClosed),
        Some("HEAD") => Request::Head,
        _ => Request::Other { status: "405 Method Not Allowed", body: "use GET\n" },
    }
}

fn head(status: &str, headers: &str) -> String {
    format!("HTTP/1.1 {status}\r\nContent-Type: {CONTENT_TYPE}\r\nConnection: close\r\n{headers}\r\n")
}

async fn send(stream: &mut TcpStream, seat: &Seat, bytes: &[u8]) -> io::Result<()> {
    seat.wait_for_client(async { timeout(CLIENT_TIMEOUT, stream.write_all(bytes)).await? }).await
}

async fn send_page(stream: &mut TcpStream, turn: &Seat, page: impl Page, framing: Framing) -> io::Result<()> {
    let (sender, mut chunks) = mpsc::channel(2);
    let writing = spawn_local(off_thread(move || {
        let mut out = BufWriter::with_capacity(CHUNK, Chunks { sender, framing });
        page.write_to(&mut out)?;
        out.flush()
    }));
    stream.set_nodelay(true)?;
    setsockopt(&*stream, sockopt::SndBuf, &SEND_BUFFER)?;
    let (headers, end) = match framing {
        Framing::Chunked => ("Transfer-Encoding: chunked\r\n", "0\r\n\r\n"),
        Framing::UntilClosed => ("", ""),
    };
    send(stream, turn, head("200 OK", headers).as_bytes()).await?;
    while let Some(chunk) = chunks.recv().await {
        send(stream, turn, &chunk).await?;
    }
    writing.await??;
    send(stream, turn, end.as_bytes()).await
}

/// Passes each write to the task that sends it. It fails once that has given the client up.
struct Chunks {
    sender: mpsc::Sender<Vec<u8>>,
    framing: Framing,
}

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = match self.framing {
            Framing::Chunked => [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat(),
            Framing::UntilClosed => bytes.to_vec(),
        };
        self.sender.blocking_send(chunk).map_err(|_| ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Far more than the buffers of a socket hold.
    const PAGE_BYTES: usize = 32 << 20;

    struct LargePage;

    impl Page for LargePage {
        fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
            (0..PAGE_BYTES / CHUNK).try_for_each(|_| out.write_all(&[b'x'; CHUNK]))
        }
    }

    #[tokio::test(flavor = "local")]
    async fn stalled_and_silent_clients_do_not_delay_the_next() {
        const GET: &[u8] = b"GET /metrics HTTP/1.0\r\n\r\n";
        for (count, request) in [(32, GET), (CONNECTIONS, b"")] {
            let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let address = listener.local_addr().unwrap();
            spawn_local(serve(listener, Rc::new(|| LargePage)));
            let connect = async |request| {
                let mut stream = TcpStream::connect(address).await.unwrap();
                stream.write_all(request).await.unwrap();
                stream
            };
            let mut stalled = Vec::new();
            for _ in 0..count {
                stalled.push(connect(request).await);
            }

            let mut scrape = connect(GET).await;
            timeout(CLIENT_TIMEOUT / 2, scrape.readable()).await.expect("it queues behind the others").unwrap();
            assert!(scrape.read_to_end(&mut Vec::new()).await.unwrap() > PAGE_BYTES);
        }
    }
}
