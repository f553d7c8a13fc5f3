//! Tables of cables, as spreadsheets save them.

use fabtop::engine::compare::compare;
use fabtop::formats::name_map::NameMap;
use fabtop::formats::plan::parse;
use fabtop::formats::topology::{self, Builder, Topology};

use crate::files::comparing::{lines, remove, replug};
use crate::files::{NAMES, PLAN, TWO_LEAVES};

fn built() -> Topology {
    topology::shape(TWO_LEAVES).unwrap()
}

fn check(text: &str, fabric: &Topology) -> Vec<String> {
    lines(&parse(text).unwrap().value, fabric)
}

/// The plan with other headings, and these of its columns in this order.
fn rearranged(headings: &str, columns: &[usize], separators: &[&str]) -> String {
    let row = |line: &str| {
        let cells: Vec<_> = line.split(',').collect();
        columns
            .iter()
            .zip(separators.iter().cycle())
            .map(|(&column, separator)| format!("{}{separator}", cells[column]))
            .collect()
    };
    let mut lines = vec![headings.to_owned()];
    lines.extend(PLAN.lines().skip(1).map(row));
    lines.join("\n")
}

#[test]
fn every_layout_gives_the_same_result() {
    let mut fabric = built();
    replug(&mut fabric, &[("leaf000:2", "spine000:4")]);
    let layouts = [
        PLAN.to_owned(),
        PLAN.replace(',', ";").replace('\n', "\r\n"),
        PLAN.replace(',', "\t").replace('\n', "\r"),
        format!("sep=,\nCables of hall 2,,\n,,\n{}\n,,,\n{PLAN}Total,8", PLAN.to_uppercase().replace(',', " , ")),
        PLAN.replace(",1,", ",\"1.0\",").replace(",2,", ",P02,").replace("leaf000", "0x2c90300a00000"),
        PLAN.replace("node00001,1", "node00001,mlx5_0").replace("node00003", "0002:c903:0010:0005"),
        rearranged("", &[1, 2, 3, 4], &[","]),
        rearranged("Source Port,Destination Port", &[1, 2, 3, 4], &[":", ","]),
        rearranged("DstPort,SrcPort,SrcDevice,DstDevice,From rack", &[4, 2, 1, 3, 0], &[","]),
        rearranged("Name,Switch A,Switch B,Port B,Port A", &[0, 1, 3, 4, 2], &[","]),
        rearranged("Kabel;Von;Port;Nach;Port", &[0, 1, 2, 3, 4], &[";"]),
    ];
    for layout in layouts {
        assert_eq!(
            check(&layout, &fabric),
            ["moved: node00002 mlx5_0:1 is on spine000:4 instead of leaf000:2"],
            "{layout}"
        );
    }
}

#[test]
fn rows_that_are_no_cable_are_reported() {
    let loaded =
        parse(&format!("Hall 2\r\n\r\n{}C009,leaf000,9,,\r\nC010,a,1,b,1,4x,fast", PLAN.replace('\n', "\r\n")))
            .unwrap();
    assert_eq!(loaded.warnings.iter().flat_map(|warning| warning.line).collect::<Vec<_>>(), [1, 12, 13]);
}

#[test]
fn a_rate_is_a_least_in_any_spelling() {
    for (rate, is_met) in
        [("4,HDR", true), (",4xEDR", true), (",200 Gb/s", true), (",HDR100", true), ("8X,", false), (",400G", false)]
    {
        let found = check(&PLAN.replacen("4x,HDR", rate, 1), &built());
        assert_eq!(found.is_empty(), is_met, "{rate}");
        assert!(found.len() <= 1 && found.iter().all(|line| line.starts_with("degraded")), "{rate}");
    }
}

#[test]
fn a_host_name_stands_for_any_of_its_adapters() {
    let mut builder = Builder::new();
    let leaf = builder.switch("MF0;leaf:MQM8700/U1", 8);
    for name in ["gpu mlx5_0", "gpu mlx5_1", "gpu mlx5_2", "Mellanox Technologies Aggregation Node"] {
        let host = builder.host(name, 1);
        builder.link(leaf, host);
    }
    let plan = "switch,port,host\nleaf,3,gpu\nleaf,2,gpu\nleaf,1,gpu";
    let mut fabric = builder.build();
    assert_eq!(check(plan, &fabric), [""; 0]);
    replug(&mut fabric, &[("MF0:1", "MF0:8")]);
    assert!(check(plan, &fabric)[0].starts_with("moved: gpu mlx5_0:1"));
    remove(&mut fabric, "gpu mlx5_0");
    remove(&mut fabric, "gpu mlx5_1");
    assert_eq!(check(plan, &fabric).iter().filter(|line| line.starts_with("missing")).count(), 2);
}

#[test]
fn a_node_goes_by_its_description_or_its_mapped_name() {
    let plan = parse(&PLAN.replacen("leaf000", "Rack #1 top", 2).replace("node00001", "login01")).unwrap().value;
    assert_eq!(compare(&plan, &built(), &NameMap::parse(NAMES).unwrap()).unwrap().differences, []);
}

#[test]
fn doubtful_plans_name_their_line() {
    let mut twins = built();
    twins.nodes[2].description = "leaf000".into();
    for (text, fabric, line, cause) in [
        (PLAN.replace("leaf001,1", "leaf001,1/1"), built(), 4, "has no port with the label `1/1`"),
        (PLAN.replace("leaf001,1", ",1"), built(), 4, "if cells are merged"),
        (PLAN.replace("leaf001,1", "7.83965E+14,1"), built(), 4, "format the column as text"),
        (PLAN.replace("C003", "\"C003"), built(), 4, "quote is never closed"),
        (PLAN.replace("leaf001,1", "leaf000,1"), built(), 4, "used twice: here and on line 2"),
        (PLAN.replace("leaf001,1", "leaf001,"), built(), 4, "which port"),
        (PLAN.into(), twins, 2, "fits 2 nodes"),
        (rearranged("label,from,from_port,to_port", &[0, 1, 2, 4], &[","]), built(), 1, "not a topology or a table"),
        ("name,age\nAda,36\n".into(), built(), 1, "not a topology or a table"),
    ] {
        let error = parse(&text).and_then(|plan| compare(&plan.value, &fabric, &NameMap::default())).unwrap_err();
        assert!(error.line == Some(line) && error.cause.contains(cause), "{error}");
    }
}
