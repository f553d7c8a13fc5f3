//! A capture file in place of the live packets. Only a file has what passed between other hosts, such as connections.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;

use crate::api::local::{Latest, Message};
use crate::formats::capture::{self, Filter};
use crate::types::name::printable;

/// Of a longer file only the end is kept. These take about 70 MB.
const MOST_KEPT: usize = 200_000;

pub struct CaptureFile {
    pub name: String,
    /// Why it could not be read to its end.
    pub problem: Option<String>,
    messages: VecDeque<Message>,
    total: u64,
}

impl CaptureFile {
    /// The error is for the operator.
    pub fn read(path: &Path) -> Result<Self, String> {
        // Opening a pipe would wait for its writer.
        if !path.metadata().map_err(|why| why.to_string())?.is_file() {
            return Err("it is not a regular file".into());
        }
        let input = File::open(path).map_err(|why| why.to_string())?;
        let mut messages = VecDeque::new();
        let mut total = 0;
        let contents = capture::read(Box::new(input), |message| {
            if messages.len() == MOST_KEPT {
                messages.pop_front();
            }
            messages.push_back(message);
            total += 1;
            ControlFlow::Continue(())
        });
        let name = printable(&path.file_name().unwrap_or_default().to_string_lossy()).into_owned();
        match contents.problem.map(|why| why.to_string()) {
            Some(why) if contents.frames == 0 => Err(why),
            problem => Ok(Self { name, problem, messages, total }),
        }
    }

    pub fn latest(&self, filter: &str, limit: usize) -> Latest {
        let filter = Filter::new(filter);
        let admitted = self.messages.iter().rev().filter(|message| filter.admits(message));
        let mut messages: Vec<Message> = admitted.take(limit).cloned().collect();
        messages.reverse();
        Latest { messages, kept: self.messages.len(), total: self.total, file: None }
    }
}
