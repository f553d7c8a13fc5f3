//! A report on a part of the fabric.

use fabtop::api::report::{Gap, MakeReport, Terms};
use fabtop::sim::Fault;

use super::{SETTINGS, failures};
use crate::counters::helpers::SMALL;
use crate::phy::helpers::MINUTE;
use crate::support::Lab;
use crate::support::shorthands::wait;

/// One leaf, with its hosts and uplinks.
const POD: &str = "\
from,from_port,to,to_port
leaf001,1,node00003 mlx5_0,1
leaf001,2,node00004 mlx5_0,1
leaf001,3,spine000,2
leaf001,4,spine001,2
";

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pod_is_judged_by_its_own_cables_whether_a_plan_or_its_hosts_name_it() {
    let lab = Lab::shape(SMALL);
    let engine = lab.manager_with(None, SETTINGS).await;
    let since = engine.now();
    let by_plan = async |plan: &str| {
        engine.ask(MakeReport { terms: Terms::since(since), plan: Some(("pod.csv".into(), plan.into())) }).await
    };
    let by_hosts = async |hosts: &str| engine.report(Terms { hosts: Some(hosts.into()), ..Terms::since(since) }).await;
    wait(2 * MINUTE).await;
    lab.set(lab.leaf(2, 3), "SymbolErrorCounter", 9);
    lab.fault(Fault::Pull { port: lab.leaf(3, 4) });
    wait(2 * MINUTE).await;
    assert_eq!(engine.report(Terms::since(since)).await.cables.len(), 2);
    for report in [by_plan(POD).await.unwrap(), by_hosts("node[00003-00004]").await] {
        assert_eq!(failures(&report), [""; 0]);
        assert_eq!((report.covered.hosts, report.covered.cables), (2, 4));
        assert!(report.gaps.contains(&Gap::OtherCables(12)), "{:?}", report.gaps);
    }
    assert_eq!(failures(&by_hosts("node00003,nosuch").await), ["nosuch is not on the fabric"]);
    let refusal = by_plan("from,to\nleaf001").await.unwrap_err().to_string();
    assert!(refusal.starts_with("pod.csv"), "{refusal}");

    lab.fault(Fault::Pull { port: lab.leaf(1, 4) });
    wait(2 * MINUTE).await;
    let failed = failures(&by_plan(POD).await.unwrap());
    assert_eq!(failed[0], "replace leaf001:4 <-> spine001:2");
    assert!(failed.contains(&"leaf001:4 <-> spine001:2 is missing".to_owned()), "{failed:#?}");
}
