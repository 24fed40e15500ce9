//! Messages to and from the client, one on each line. rmcp's own transport drops a line that it cannot parse.

use std::io;
use std::sync::Arc;

use hookgate_protocol::MESSAGE_LIMIT;
use hookgate_protocol::wire::json_line;
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, Notify, mpsc};

use super::message::{self, Received};
use super::stdio::{Input, Output};
use crate::output;

/// rmcp drops its reads and writes halfway, so each is done by a task of its own, and no line is torn.
pub(super) struct Lines {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Arc<Writer>,
}

struct Writer {
    stream: Mutex<Output>,
    /// Ends the session, since nobody would hear what further calls did.
    failed: Notify,
}

impl Lines {
    pub(super) fn start(input: Input, output: Output) -> Self {
        let (sender, incoming) = mpsc::channel(1);
        let output = Arc::new(Writer { stream: Mutex::new(output), failed: Notify::new() });
        let reading = read_all(input, sender, output.clone());
        tokio::spawn(async { reading.await.inspect_err(|error| tracing::debug!("the MCP session ends: {error}")) });
        Self { incoming, output }
    }
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let writing = tokio::spawn(write_line(self.output.clone(), json_line(&message)));
        async { writing.await? }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        tokio::select! {
            biased;
            () = self.output.failed.notified() => None,
            message = self.incoming.recv() => message,
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn write_line(output: Arc<Writer>, line: Vec<u8>) -> io::Result<()> {
    let mut stream = output.stream.lock().await;
    let written = stream.write_all(&line).await;
    let flushed = written.and(stream.flush().await).inspect_err(|_| output.failed.notify_one());
    Ok(flushed.map_err(|error| output::lost(&error))?)
}

async fn read_all(input: Input, server: mpsc::Sender<ClientJsonRpcMessage>, output: Arc<Writer>) -> io::Result<()> {
    let mut input = BufReader::with_capacity(64 << 10, input);
    while let Some(received) = read_one(&mut input).await? {
        match received {
            Received::Message(message) => server.send(*message).await.map_err(|_| io::ErrorKind::BrokenPipe)?,
            Received::Refused(error) => write_line(output.clone(), json_line(&error)).await?,
            Received::Ignored => {}
        }
    }
    Ok(())
}

/// `None` at the end of the input.
async fn read_one(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Received>> {
    let is_cut = |part: &[u8]| part.len() == MESSAGE_LIMIT && !part.ends_with(b"\n");
    let mut line = Vec::new();
    if input.take(MESSAGE_LIMIT as u64).read_until(b'\n', &mut line).await? == 0 {
        return Ok(None);
    }
    let received = if is_cut(&line) { message::oversized(&line) } else { message::parse(&line) };
    while is_cut(&line) {
        line.clear();
        input.take(MESSAGE_LIMIT as u64).read_until(b'\n', &mut line).await?;
    }
    Ok(Some(received))
}
