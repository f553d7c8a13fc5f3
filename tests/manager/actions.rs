//! Resetting, disabling and enabling ports, and clearing counters, as an observer beside a master.

use fabtop::api::control::{Action, ActionOutcome, ListDisabled, PlanAction, Sweep};
use fabtop::engine::runtime::meter::Count;
use fabtop::engine::{Options, Role};
use fabtop::formats::topology::Builder;
use fabtop::sim::{Counter, Fault};
use fabtop::types::{PhysicalState, PortId, PortState, Width};

use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

async fn master_and_observer(lab: &Lab) -> (Running, Running) {
    let master = lab.engine(Role::Manager, Some(lab.port("node00032", 1))).await;
    (master, lab.engine(Role::Observer, None).await)
}

async fn act(engine: &Running, action: Action, port: PortId, force: bool) -> Result<ActionOutcome, String> {
    let plan = engine.ask(PlanAction::on(action, port)).await.map_err(|why| why.to_string())?;
    engine.carry_out(plan.confirm(Some("ticket 7".into()), force)).await
}

fn sets_sent(engine: &Running) -> u64 {
    let counts = engine.parts.driver.packet_stats().counts;
    counts.iter().filter(|(count, _)| matches!(count, Count::Request { method: "Set", .. })).map(|(_, sent)| sent).sum()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_reset_is_one_set_to_the_switch_end_and_the_link_returns() {
    let lab = Lab::shape(TREE);
    let host = lab.port("node00010", 1);
    lab.fault(Fault::Degrade { port: host, width: Some(Width::X1), speed: None, until_reset: true });
    wait(1).await;
    let (_sm, observer) = master_and_observer(&lab).await;
    let plan = observer.ask(PlanAction::on(Action::Reset, host)).await.unwrap();
    assert_eq!(plan.question(), "Reset the link node00010 mlx5_0:1 <-> leaf002:2?");
    assert_eq!(plan.cut_off, ["node00010 mlx5_0".into()]);

    let bounces = lab.bounces();
    let done = observer.carry_out(plan.confirm(None, false)).await.unwrap();
    assert_eq!(done.port, lab.peer(host));
    assert_eq!(done.message, "leaf002:2 is Active at 4x HDR");
    assert_eq!(sets_sent(&observer), 1);
    assert_eq!(lab.bounces(), bounces + 1);
    lab.audit().unwrap();
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn every_link_can_be_reset_whichever_end_is_named() {
    let lab = Lab::shape("fat-tree2:4");
    let sm = lab.manager().await;
    for port in lab.topology.cables.iter().flat_map(|cable| [cable.a, cable.b]) {
        let before = lab.sim.bounces(port).unwrap();
        let done = act(&sm, Action::Reset, port, false).await.unwrap();
        assert_eq!(done.state, Some((PortState::ACTIVE, PhysicalState::LINK_UP)), "{port}");
        assert_eq!(lab.sim.bounces(port).unwrap(), before + 1);
        lab.sound_within(1).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_disabled_port_is_listed_with_its_reason_by_a_later_run_and_can_be_enabled() {
    let lab = Lab::shape(TREE);
    let dir = tempfile::tempdir().unwrap();
    let _sm = lab.manager().await;
    let port = lab.port("leaf003", 6);
    let observer = async || {
        Running::start(Options { state_dir: Some(dir.path().into()), ..lab.options(Role::Observer, None) }).await
    };
    let done = act(&observer().await, Action::Disable, port, false).await.unwrap();
    assert_eq!(done.state, Some((PortState::DOWN, PhysicalState::DISABLED)));
    wait(30).await;

    let later = observer().await;
    let [listed] = &later.ask(ListDisabled).await.unwrap()[..] else { panic!("not one disabled port") };
    assert_eq!(listed.port, port);
    assert_eq!(listed.label, "leaf003:6 <-> spine001:4");
    assert_eq!(listed.note.as_ref().unwrap().reason, Some("ticket 7".into()));
    assert!(act(&later, Action::Reset, port, false).await.unwrap_err().contains("enable it instead"));
    assert_eq!(act(&later, Action::Enable, port, false).await.unwrap().message, "leaf003:6 is Active at 4x HDR");
    assert!(act(&later, Action::Enable, port, false).await.unwrap_err().contains("is not disabled"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn our_own_link_and_an_only_uplink_are_disabled_only_by_force_and_can_be_enabled_again() {
    let mut plan = Builder::new();
    let near = plan.switch("near", 4);
    let far = plan.switch("far", 4);
    for (name, switch) in [("us", near), ("neighbour", near), ("remote", far)] {
        let host = plan.host(name, 1);
        plan.link(host, switch);
    }
    let uplink = plan.link(far, near).a;
    let lab = Lab::new(plan.build());
    let sm = lab.manager().await;
    assert_eq!(sm.ask(PlanAction::on(Action::Disable, uplink)).await.unwrap().cut_off, ["remote".into()]);
    for (port, why) in [(uplink, "only link"), (lab.peer(lab.sim.origin()), "own link")] {
        let bounces = lab.bounces();
        assert!(act(&sm, Action::Disable, port, false).await.unwrap_err().contains(why));
        assert_eq!(lab.bounces(), bounces);
        let disabled = act(&sm, Action::Disable, port, true).await.unwrap().port;
        assert_eq!(disabled, lab.peer(port), "the end on our side");
        wait(30).await;
        act(&sm, Action::Enable, disabled, false).await.unwrap();
        assert_eq!(lab.sound_within(1).await.len(), 5);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn nothing_is_sent_if_the_cable_has_moved_since_the_confirmation() {
    for noticed in [false, true] {
        let lab = Lab::shape(TREE);
        let (_sm, observer) = master_and_observer(&lab).await;
        let port = lab.port("leaf004", 1);
        let other = lab.port("leaf004", 2);
        let plan = observer.ask(PlanAction::on(Action::Disable, port)).await.unwrap();
        lab.fault(Fault::Pull { port });
        lab.fault(Fault::Pull { port: other });
        lab.fault(Fault::Connect { port, peer: lab.peer(other) });
        wait(1).await;
        if noticed {
            observer.ask(Sweep::NOW).await.unwrap();
        }
        let why = observer.carry_out(plan.confirm(None, false)).await.unwrap_err();
        assert_eq!(why, "leaf004:1 now leads to node00018 mlx5_0:1; nothing was sent");
        assert_eq!(sets_sent(&observer), 0);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_link_that_returns_during_the_confirmation_is_disabled_unless_that_cuts_off_a_host() {
    for noticed in [false, true] {
        let lab = Lab::shape(TREE);
        let (_sm, observer) = master_and_observer(&lab).await;
        let to_host = lab.port("leaf004", 1);
        let to_spine = lab.port("leaf004", 5);
        for (port, expected) in [
            (to_host, Err("leaf004:1 <-> node00017 mlx5_0:1 has come up meanwhile; nothing was sent".to_owned())),
            (to_spine, Ok("leaf004:5 is Down (Disabled)".to_owned())),
        ] {
            lab.fault(Fault::Pull { port });
            observer.ask(Sweep::NOW).await.unwrap();
            let plan = observer.ask(PlanAction::on(Action::Disable, port)).await.unwrap();
            assert_eq!(plan.cut_off, []);
            lab.fault(Fault::Plug { port });
            wait(5).await;
            if noticed {
                observer.ask(Sweep::NOW).await.unwrap();
            }
            let outcome = observer.carry_out(plan.confirm(None, false)).await;
            assert_eq!(outcome.map(|done| done.message), expected);
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_clear_zeroes_one_port_and_a_read_only_engine_does_nothing() {
    let lab = Lab::shape(TREE);
    let (_sm, observer) = master_and_observer(&lab).await;
    let ports = [lab.port("leaf004", 1), lab.port("leaf004", 2)];
    for port in ports {
        lab.fault(Fault::SetCounter { port, counter: Counter::SymbolErrors, value: 9 });
    }
    let errors = || ports.map(|port| lab.sim.counter(port, Counter::SymbolErrors).unwrap());

    let read_only = lab.engine(Role::ReadOnly, None).await;
    let plan = observer.ask(PlanAction::on(Action::Clear, ports[0])).await.unwrap();
    assert!(read_only.ask(plan.clone().confirm(None, true)).await.unwrap_err().to_string().contains("read-only"));
    assert_eq!(errors(), [9, 9]);
    observer.carry_out(plan.confirm(None, false)).await.unwrap();
    assert_eq!(errors(), [0, 9]);
    assert_eq!(observer.logged(": clear leaf004:1"), 1);
}
