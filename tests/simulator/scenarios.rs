//! Scenario files.

use fabtop::formats::Error;
use fabtop::sim::{Counter, Scenario, Simulator, demo};
use fabtop::types::{FabricKind, Width};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::simulator::bench::{Bench, topology, wait};

fn play(sim: &Simulator, text: &str) -> Result<(), Error> {
    sim.play(&Scenario::parse(text)?)
}

#[tokio::test(start_paused = true)]
async fn steps_happen_at_their_times() {
    let bench = Bench::new().up();
    let mut journal = bench.sim.journal();
    let text = r#"
        event = [
            { at = "1m", fault = "plug", port = "0x2c90300a00000:8" },
            { at = "10s", fault = "pull", port = "S-0002c90300a00001:8" },
            { fault = "degrade", port = "4:1", width = "2X", speed = "edr" },
        ]
        traffic = [{ pattern = "ring", hosts = ["a*", "beta"], at = "20s", lasts = "4s", load = 1 }]
    "#;
    play(&bench.sim, text).unwrap();
    assert_eq!(journal.try_recv().unwrap().unwrap(), "cable from delta:1 to right:2 limited to 2x EDR");
    wait(9_999).await;
    assert!(bench.info("left", 8).is_up());
    wait(50_000).await;
    assert!(!bench.info("left", 8).is_up());
    wait(600).await;
    assert!(bench.info("left", 8).is_up() && bench.info("delta", 1).width_active == Width::X2.code());
    assert_eq!(bench.counter("beta", 1, Counter::XmitData) * 32 / 1_000_000_000, 4 * 200);
}

#[tokio::test(start_paused = true)]
async fn times_can_count_from_the_first_active_link() {
    let bench = Bench::new();
    play(&bench.sim, "wait_for_sm = true\nevent = [{ at = '1s', fault = 'pull', port = 'left:8' }]").unwrap();
    wait(60_000).await;
    let bench = bench.up();
    wait(999).await;
    assert!(bench.info("left", 8).is_up());
    wait(2).await;
    assert!(!bench.info("left", 8).is_up());
}

#[test]
fn a_mistake_is_named_with_its_line_and_nothing_happens() {
    let cases = [
        ("[[event]]\nfault = 'explode'", "unknown variant `explode`"),
        ("[[event]]\nfault = 'pull'", "missing field `port`"),
        ("[[event]]\nfault = 'pull'\nport = 'left:1'\nwhen = '1s'", "unknown field `when`"),
        ("[[event]]\nfault = 'pull'\nport = 'left:1'\nat = 5", "at: write a time with its unit"),
        ("[[event]]\nfault = 'pull'\nport = 'left'", "write NODE:NUMBER"),
        ("[[event]]\nfault = 'pull'\nport = 'lift:1'", "no node is named `lift`"),
        ("[[event]]\nfault = 'pull'\nport = 'left:9'", "left has no port 9"),
        ("[[event]]\nfault = 'pull'\nport = 'left:3'\nat = '1h'", "left:3 has no cable"),
        ("[[event]]\nfault = 'degrade'\nport = 'left:1'\nspeed = 'ZDR'", "is not a speed"),
        ("[[event]]\nfault = 'loss'\nport = 'left:1'\nchance = 5", "chance must be from 0 to 1"),
        ("[[event]]\nfault = 'flap'\nport = 'left:1'\nevery = '0s'", "every must be at least"),
        ("[[event]]\nfault = 'adaptive-routing'\nnode = 'beta'\nat = '1h'", "beta is not an NVIDIA switch"),
        ("[[traffic]]\npattern = 'incast'", "an incast needs `to`"),
        ("[[traffic]]\npattern = 'ring'\nhosts = 'beta'", "at least two hosts"),
        ("[[traffic]]\npattern = 'ring'\nhosts = 'x*'", "no node's name matches"),
        ("[[events]]", "unknown field `events`"),
    ];
    for (entry, cause) in cases {
        let sim = Simulator::new(&topology(), 1).unwrap();
        let error = play(&sim, &format!("[[event]]\nfault = 'pull'\nport = 'left:7'\n\n{entry}")).unwrap_err();
        assert!(error.line == Some(5) && error.cause.contains(cause), "{entry}: {error}");
        assert!(sim.repairs().is_empty());
    }
    assert!(Scenario::parse("version = 2").unwrap_err().to_string().starts_with("line 1: this is version 2"));
}

#[test]
fn the_examples_in_the_manual_play_on_the_demo() {
    let examples: Vec<_> = include_str!("../../docs/simulator.md").split("```toml\n").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        play(&Simulator::new(&demo::topology(), 1).unwrap(), example.split("```").next().unwrap()).unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn odd_values_never_panic(line: prop::sample::Index, value in prop::sample::select(ODD_VALUES)) {
        let mut lines: Vec<String> = demo::scenario(FabricKind::InfiniBand).lines().map(String::from).collect();
        let mut settings: Vec<_> = lines.iter_mut().filter(|line| line.contains(" = ")).collect();
        let setting = line.get_mut(&mut settings);
        **setting = format!("{} = {value}", setting.split(' ').next().unwrap());
        if let Err(error) = play(&Simulator::new(&demo::topology(), 1).unwrap(), &lines.join("\n")) {
            prop_assert!(error.line.is_some(), "{error}");
        }
    }
}

const ODD_VALUES: &[&str] = &[
    "0",
    "-1",
    "nan",
    "inf",
    "1e308",
    "''",
    "'*'",
    "':'",
    "[]",
    "{}",
    "true",
    "'0s'",
    "'500000000000years'",
    "1979-05-27",
];
