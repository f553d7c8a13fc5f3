//! One action on many ports.

use fabtop::api::control::{Action, ActionPlan, ListDisabled, PlanAction, StepOutcome};
use fabtop::engine::Role;
use fabtop::sim::Fault;
use fabtop::types::{PhysicalState, PortId, Width};
use serde_json::Value;

use crate::commands::home::Home;
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

async fn plan(engine: &Running, action: Action, ports: &str) -> ActionPlan {
    let ports = engine.snapshot().select_ports(ports).unwrap();
    engine.ask(PlanAction { action, ports }).await.unwrap()
}

fn is_disabled(lab: &Lab, port: PortId) -> bool {
    [port, lab.peer(port)].iter().any(|&end| lab.sim.port_info(end).unwrap().physical_state == PhysicalState::DISABLED)
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_plan_has_each_link_once_and_the_effect_of_all_together() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    assert_eq!(plan(&sm, Action::Disable, "leaf002:5-7").await.cut_off, []);
    let all = plan(&sm, Action::Disable, "leaf002:[5-8],spine000:3,node00030").await;
    assert_eq!(all.question(), "Disable these 5 links?");
    assert_eq!(ActionPlan::list_adapters(&all.cut_off), "5 adapters, of node[00009-00012,00030]");
    assert!(sm.ask(all.confirm(None, false)).await.unwrap_err().to_string().contains("only when forced"));
    assert_eq!(lab.bounces(), 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_failure_halfway_says_what_was_done_and_takes_no_further_link_down() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    let ports = [1, 2, 3, 4].map(|port| lab.port("leaf004", port));
    let plan = plan(&sm, Action::Disable, "leaf004:1-4").await;
    let elsewhere = lab.port("leaf005", 1);
    lab.fault(Fault::Pull { port: ports[2] });
    lab.fault(Fault::Pull { port: elsewhere });
    lab.fault(Fault::Connect { port: ports[2], peer: lab.peer(elsewhere) });
    wait(2).await;
    let outcomes = sm.ask(plan.confirm(None, false)).await.unwrap();
    assert_eq!(outcomes.iter().map(StepOutcome::word).collect::<Vec<_>>(), ["done", "done", "failed", "not tried"]);
    assert_eq!(outcomes[2].message(), "leaf004:3 now leads to node00021 mlx5_0:1; nothing was sent");
    assert_eq!(ports.map(|port| is_disabled(&lab, port)), [true, true, false, false]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_spine_disabled_link_by_link_keeps_its_record_and_comes_back_whole() {
    for role in [Role::Manager, Role::Observer] {
        let lab = Lab::shape(TREE);
        let sm = lab.manager().await;
        let observer = lab.engine(Role::Observer, Some(lab.port("node00002", 1))).await;
        let engine = if role == Role::Manager { &sm } else { &observer };
        for port in 1..=8 {
            let plan = engine.ask(PlanAction::on(Action::Disable, lab.port("spine000", port))).await.unwrap();
            engine.carry_out(plan.confirm(Some("new spine".into()), true)).await.unwrap();
        }
        assert!(engine.snapshot().node_id(lab.port("spine000", 0).guid).is_none());
        let listed = engine.ask(ListDisabled).await.unwrap();
        assert_eq!(listed.iter().filter(|it| it.note.as_ref().unwrap().reason == Some("new spine".into())).count(), 8);

        let enable = plan(engine, Action::Enable, "spine000").await;
        let outcomes = engine.ask(enable.confirm(None, false)).await.unwrap();
        assert_eq!(StepOutcome::tally(&outcomes), "8 done", "{outcomes:#?}");
        assert_eq!(engine.ask(ListDisabled).await.unwrap(), []);
        assert_eq!(lab.sound_within(5).await.len(), 44);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_spine_disabled_at_once_is_disabled_at_the_leaves() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    let outcomes = sm.ask(plan(&sm, Action::Disable, "spine001").await.confirm(None, true)).await.unwrap();
    let messages: Vec<String> = outcomes.iter().map(StepOutcome::message).collect();
    assert_eq!(messages, (0..8).map(|leaf| format!("leaf00{leaf}:6 is Down (Disabled)")).collect::<Vec<_>>());
    assert_eq!(sm.act(Action::Enable, lab.port("leaf005", 6)).await.unwrap().message, "leaf005:6 is Active at 4x HDR");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_reset_that_mends_nothing_falls_short() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    let port = lab.port("leaf003", 6);
    lab.fault(Fault::Degrade { port, width: Some(Width::X1), speed: None, until_reset: false });
    wait(5).await;
    let done = sm.act(Action::Reset, port).await.unwrap();
    assert!(done.falls_short);
    assert_eq!(done.message, "leaf003:6 is Active at 1x HDR, though both ends can do 4x HDR");
}

#[test]
fn the_subcommand_takes_lists_and_filters_and_tells_of_each_port() {
    let home = Home::new();
    home.write("narrow.toml", "[[event]]\nfault = 'degrade'\nport = 'leaf001:5'\nwidth = '1x'\n");
    let _daemon = home.daemon(&format!("--sim {TREE} --scenario narrow.toml"));
    let results = |done: Value| -> Vec<Value> {
        done["ports"].as_array().unwrap().iter().map(|it| it["result"].clone()).collect()
    };
    assert_eq!(results(home.json("--attach port disable leaf003:5-6 node00030 --yes")), ["done"; 3]);
    let again = home.run("--attach port disable leaf003:[6-7] --yes");
    assert!(again.contains("left alone  leaf003:6 is already disabled") && again.ends_with("1 done.\n"), "{again}");
    assert_eq!(results(home.json("--attach port enable --where state=disabled --yes")), ["done"; 4]);
    assert_eq!(home.command("--attach port reset --where width<4x --yes").output().unwrap().status.code(), Some(1));

    assert!(
        home.run("--attach port drain spine003 --yes").ends_with("Safe to pull. Afterwards: fabtop port undrain\n")
    );
    let drained = home.json("--attach port drained");
    assert_eq!(drained["ports"].as_array().unwrap().iter().filter(|it| it["safe_to_pull"] == true).count(), 8);
    assert_eq!(results(home.json("--attach port undrain spine003 --yes")), ["done"; 8]);

    home.refuses("--attach port disable --where speed< --yes", "a filter looks like");
    home.refuses("--attach port disable --where speed>NDR --yes", "no port passes");
    home.refuses("--attach port disable leaf003:5 leaf[003-:6 --yes", "a hostlist looks like");
    home.refuses("--attach port disable leaf003:5-6", "add --yes. Disable these 2 links?");
    home.refuses("--attach port drain leaf003 --yes", "would cut off 4 adapters");
}
