//! The questions before a burn-in report, which is written into the working folder.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::prompt::Prompt;
use crate::api::failure::ConsoleFailure;
use crate::api::report::{MakeReport, Report, Terms};
use crate::api::{Failure, Handle};
use crate::formats::{self, Error};
use crate::types::{hostlist, time};
use crate::ui::remote::on_worker_thread;
use crate::ui::text;

const EXPLANATION: &str = "Judge what was recorded since a time, and write the verdict with each cable to replace as \
    Markdown. Hosts or a plan narrow it to a part of the fabric.";

pub fn prompt() -> Prompt {
    let prompt = Prompt::new("Burn-in report", EXPLANATION, |values, cx| {
        let &[since, hosts, plan] = values else { return Ok(()) };
        let since = time::parse(since, cx.state.time()).map_err(|why| why.to_string())?;
        let hosts = (!hosts.is_empty()).then(|| hosts.to_owned());
        hosts.as_deref().map(hostlist::expand).transpose().map_err(|why| why.to_string())?;
        let terms = Terms { until: cx.state.past.map(|moment| moment.time), hosts, ..Terms::since(since) };
        let plan = (!plan.is_empty()).then(|| text::typed_path(plan));
        cx.spawn_job(make_and_write(cx.engine.clone(), terms, plan));
        Ok(())
    });
    prompt
        .with_field("Since", "3d, friday 18:00")
        .with_field("Hosts", "all, or such as gpu[001-032]")
        .with_field("Plan ", "none, or a file")
}

async fn make_and_write(engine: Handle, terms: Terms, plan: Option<PathBuf>) -> Result<String, Failure> {
    let failed = |cause: String| ConsoleFailure::File { cause };
    let plan = on_worker_thread(move || plan.map(read_plan).transpose()).await?;
    let report = engine.ask(MakeReport { terms, plan: plan.map_err(|why| failed(why.to_string()))? }).await?;
    let name = time::local(SystemTime::now(), "burn-in-%Y%m%d-%H%M%S.md");
    let outcome = format!("Wrote {name}. {}", report.verdict());
    let file = name.clone();
    let written = on_worker_thread(move || write(&report, Path::new(&file))).await?;
    written.map_err(|why| failed(format!("cannot write {name}: {why}")))?;
    Ok(outcome)
}

fn read_plan(file: PathBuf) -> Result<(PathBuf, String), Error> {
    // Opening a pipe would wait for its writer.
    if file.exists() && !file.is_file() {
        return Err(Error::new("it is not a regular file").in_file(&file));
    }
    let text = formats::text::read(&file, formats::text::LARGE_FILE)?;
    Ok((file, text))
}

fn write(report: &Report, file: &Path) -> io::Result<()> {
    let mut out = BufWriter::new(File::create_new(file)?);
    report.write_markdown(&mut out)?;
    out.flush()
}
