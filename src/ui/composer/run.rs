//! One query, from the moment it is asked.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ratatui::text::{Line, Span};
use tokio::time::{Instant, sleep};

use crate::api::sa::{Progress, Query, QueryError, QueryState, Question, Records};
use crate::ui::context::Context;
use crate::ui::remote::Remote;
use crate::ui::text;
use crate::ui::theme::Theme;

/// How often a query that is under way is asked how far it has come.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Run {
    pub question: Question,
    pub query: Query,
    pub asked: SystemTime,
    began: Instant,
    stage: Stage,
}

enum Stage {
    Open {
        /// With the moment at which it came, since the view may be off screen then.
        answer: Remote<(Result<Records, QueryError>, Instant)>,
        progress: Remote<Option<QueryState>>,
        state: QueryState,
    },
    Found(Arc<Records>),
    Failed(QueryError, Duration),
    Cancelled,
}

impl Run {
    pub fn start(question: Question, query: Query, cx: &Context) -> Self {
        let engine = cx.engine.clone();
        let request = query.clone();
        let mut answer = Remote::default();
        answer.start(cx, async move { Ok((engine.ask(request).await?, Instant::now())) });
        let stage = Stage::Open { answer, progress: Remote::default(), state: QueryState::Queued };
        Self { question, query, asked: SystemTime::now(), began: Instant::now(), stage }
    }

    pub fn ticket(&self) -> u64 {
        self.query.ticket
    }

    pub fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Open { .. })
    }

    pub fn records(&self) -> Option<&Arc<Records>> {
        if let Stage::Found(records) = &self.stage { Some(records) } else { None }
    }

    pub fn cancel(&mut self) {
        self.stage = Stage::Cancelled;
    }

    pub fn update(&mut self, cx: &mut Context) {
        let Stage::Open { answer, progress, state } = &mut self.stage else { return };
        if let Some(Ok(Some(latest))) = progress.take(cx) {
            *state = latest;
        }
        if !progress.is_waiting() {
            let engine = cx.engine.clone();
            let request = Progress(self.query.ticket);
            progress.start(cx, async move {
                sleep(POLL_INTERVAL).await;
                engine.ask(request).await
            });
        }
        self.stage = match answer.take(cx) {
            Some(Ok((Ok(records), _))) => Stage::Found(records.into()),
            Some(Ok((Err(why), ended))) => Stage::Failed(why, ended - self.began),
            Some(Err(failure)) => Stage::Failed(QueryError::NotAsked(failure), self.began.elapsed()),
            None => return,
        };
    }

    /// Its state in a word or two, and its time.
    pub fn state(&self, theme: &Theme) -> Line<'static> {
        let (word, style, time) = match &self.stage {
            Stage::Open { state, .. } => (state.to_string(), theme.accent, self.began.elapsed()),
            Stage::Found(records) => match records.rows().len() {
                0 => ("nothing found".into(), theme.warning, records.took),
                count => (text::plural(count, "record"), theme.good, records.took),
            },
            Stage::Failed(QueryError::TimedOut { .. }, took) => ("timed out".into(), theme.bad, *took),
            Stage::Failed(QueryError::Refused(_) | QueryError::NeedsKey, took) => ("refused".into(), theme.bad, *took),
            Stage::Failed(_, took) => ("failed".into(), theme.bad, *took),
            Stage::Cancelled => return Line::styled("cancelled", theme.dim),
        };
        Line::from(vec![Span::styled(word, style), Span::styled(format!(", {}", text::took(time)), theme.dim)])
    }

    /// Why there is no record to show.
    pub fn why_empty(&self) -> String {
        match &self.stage {
            Stage::Open { state, .. } => format!("The query is {state}. c cancels it."),
            Stage::Found(records) if records.rows().len() > 0 => "No record passes the filter".into(),
            Stage::Found(records) => {
                format!("Nothing found: the SA has no {} record that matches", records.record.name)
            }
            Stage::Failed(why, _) => text::capitalised(&why.to_string()),
            Stage::Cancelled => "The query was cancelled. a asks again.".into(),
        }
    }
}
