//! Our own queries: their queue, their patience and their three kinds of failure.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use fabtop::api::sa::{Progress, Query, QueryError, QueryState, Question, Records};
use fabtop::config::parse_toml;
use fabtop::config::transport::Settings;
use fabtop::engine::{Options, Role};
use fabtop::transport::client::Client;
use fabtop::types::Key;
use fabtop::wire::Layout;
use fabtop::wire::mad::{Class, Header, Status};
use fabtop::wire::sa::{RecordType, SaHeader};
use futures::future::join_all;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

fn query(engine: &Running, line: &str) -> Query {
    let words: Vec<&str> = line.split(' ').collect();
    Question::parse(words[0], &words[1..]).unwrap().compile(&engine.snapshot()).unwrap()
}

async fn ask(engine: &Running, line: &str) -> Result<Records, QueryError> {
    engine.ask(query(engine, line)).await.unwrap()
}

impl Lab {
    /// An observer that only asks.
    async fn asker(&self, toml: &str) -> Running {
        let options = self.options(Role::ReadOnly, Some(self.port("node00009", 1)));
        Running::start(Options { config: parse_toml(toml).unwrap(), continuous: false, ..options }).await
    }

    /// Brings the fabric up, and leaves an SA that answers its n-th request after `delay` with `status(n)`, or not.
    async fn scripted_sa(&self, delay: Duration, status: fn(usize) -> Option<Status>) -> Rc<RefCell<Vec<Instant>>> {
        drop(self.manager().await);
        wait(1).await;
        let client = Client::new(self.sim.attach(None).unwrap(), &Settings::default());
        client.transport().set_sm(true).unwrap();
        let mut requests = client.listen(&[Class::SA]);
        let arrivals = Rc::new(RefCell::new(Vec::new()));
        let times = arrivals.clone();
        spawn_local(client.clone().run());
        spawn_local(async move {
            while let Some(packet) = requests.recv().await {
                assert_eq!(SaHeader::decode(&packet.mad).unwrap().sm_key, Key(0));
                let status = status(times.borrow().len());
                let client = client.clone();
                times.borrow_mut().push(Instant::now());
                spawn_local(async move {
                    sleep(delay).await;
                    let reply = status.map(|status| Header::decode(&packet.mad).unwrap().reply(status).into_mad());
                    reply.map(|reply| client.respond(&packet.from, &reply))
                });
            }
        });
        arrivals
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn every_record_can_be_asked_for() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    for host in [lab.host(5), lab.host(9)] {
        host.join(crate::sa::host::broadcast()).await.unwrap();
    }
    wait(1).await;
    for record in RecordType::all() {
        let terms = if record.name == "multipath" { " sgid=node00002,node00003 dgid=node00009" } else { "" };
        let found = ask(&sm, &format!("{}{terms}", record.name)).await.unwrap();
        assert_eq!(found.rows().len() == 0, matches!(record.name, "service" | "informinfo"), "{}", record.name);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_result_says_when_it_needs_the_key() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    let engine = lab.asker("").await;
    assert_eq!(ask(&engine, "pkey").await.err(), Some(QueryError::NeedsKey));
    assert!(ask(&engine, "mcmember").await.unwrap().withheld().unwrap().contains("need the SA key"));
    assert_eq!(ask(&sm, "mcmember").await.unwrap().withheld(), None);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn waiting_in_the_queue_costs_no_retry_and_a_cancelled_query_is_never_sent() {
    let lab = Lab::shape(TREE);
    let arrivals = lab.scripted_sa(Duration::from_secs(1), |_| Some(Status::SA_NO_RECORDS)).await;
    let engine = lab.asker("sa = { queries_in_flight = 2, query_retries = 0 }").await;
    let began = Instant::now();
    let all = join_all((0..20).map(|_| ask(&engine, "node")));
    let cancelled = async {
        sleep(Duration::from_millis(10)).await;
        let query = query(&engine, "link");
        let state = async {
            sleep(Duration::from_millis(10)).await;
            engine.ask(Progress(query.ticket)).await.unwrap()
        };
        let (answer, state) = tokio::join!(timeout(Duration::from_secs(3), engine.ask(query.clone())), state);
        assert_eq!((answer.is_err(), state), (true, Some(QueryState::Queued)));
    };
    let (answers, ()) = tokio::join!(all, cancelled);
    assert!(answers.into_iter().all(|answer| answer.unwrap().rows().len() == 0));
    assert_eq!(began.elapsed().as_secs(), 10);
    wait(5).await;
    assert_eq!(arrivals.borrow().len(), 20);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn busy_backs_off() {
    let lab = Lab::shape(TREE);
    let status = |count| Some(if count < 6 { Status::BUSY } else { Status::SA_NO_RECORDS });
    let arrivals = lab.scripted_sa(Duration::ZERO, status).await;
    assert_eq!(ask(&lab.asker("sa.query_retries = 0").await, "node").await.unwrap().rows().len(), 0);
    let gaps: Vec<_> = arrivals.borrow().windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(gaps.len() == 6 && gaps.windows(2).all(|pair| pair[1] > pair[0] * 3 / 2), "{gaps:?}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_timeout_and_a_refusal_are_told_apart() {
    let lab = Lab::shape(TREE);
    lab.scripted_sa(Duration::ZERO, |count| (count == 0).then_some(Status::SA_DENIED)).await;
    let engine = lab.asker("").await;
    assert_eq!(ask(&engine, "node").await.unwrap_err().to_string(), "the SA refused the query: denied");
    assert_eq!(
        ask(&engine, "node").await.unwrap_err().to_string(),
        "timed out: the SA at LID 1 did not answer 4 tries"
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_query_waits_for_an_sm_and_follows_a_failover() {
    let lab = Lab::shape(TREE);
    let engine = lab.asker("").await;
    assert_eq!(ask(&engine, "sminfo").await.err(), Some(QueryError::NoSm));
    let start = async {
        wait(5).await;
        lab.manager_with(None, "sm.priority = 5").await
    };
    let (answer, master) = tokio::join!(ask(&engine, "node"), start);
    assert_eq!(answer.unwrap().rows().len(), 44);

    let _standby = lab.engine(Role::Manager, Some(lab.port("node00020", 1))).await;
    wait(5).await;
    drop(master);
    assert_eq!(ask(&engine, "node").await.unwrap().rows().len(), 44);
}
