//! opareport's XML. tests/interop/omni_path.py has opareport itself write both kinds.

use fabtop::formats::{plan, topology};
use fabtop::types::{Guid, Lid, Rate, Speed, Width};

const SNAPSHOT: &str = r#"<?xml version="1.0" encoding="utf-8" ?>
<Snapshot>
<Nodes>
<Node>
<NodeGUID>0x10</NodeGUID>
<NodeType_Int>2</NodeType_Int>
<NodeDesc>edge &amp; core</NodeDesc>
<NumPorts>48</NumPorts>
<PortInfo><PortNum>0</PortNum><LID>0x2</LID></PortInfo>
</Node>
<Node>
<NodeGUID>0x20</NodeGUID>
<NodeType_Int>1</NodeType_Int>
<NodeDesc>host hfi1_0</NodeDesc>
<NumPorts>1</NumPorts>
<PortInfo>
<PortNum>1</PortNum>
<LID>0x10007</LID>
<LinkWidthActive_Int>8</LinkWidthActive_Int>
<LinkWidthDowngradeRxActive_Int>4</LinkWidthDowngradeRxActive_Int>
<LinkSpeedActive_Int>2</LinkSpeedActive_Int>
</PortInfo>
</Node>
</Nodes>
<Links>
<Link>
<From><NodeGUID>0x10</NodeGUID><PortNum>7</PortNum></From>
<To><NodeGUID>0x20</NodeGUID><PortNum>1</PortNum></To>
</Link>
</Links>
</Snapshot>
"#;

const PLAN: &str = "<Report><LinkSummary>
<Link>
<Rate>100g</Rate>
<Port><NodeDesc>edge</NodeDesc><NodeType>SW</NodeType><PortNum>7</PortNum></Port>
<Port><NodeDesc>host hfi1_0</NodeDesc><NodeType>FI</NodeType></Port>
</Link>
</LinkSummary></Report>
";

#[test]
fn a_snapshot_keeps_names_lids_and_the_lanes_that_are_left() {
    let fabric = topology::parse(SNAPSHOT).unwrap().value;
    assert_eq!((fabric.nodes[0].description.raw(), fabric.nodes[0].port_count), ("edge & core", 48));
    assert_eq!(fabric.nodes[1].end_ports[0].lid, Lid(0x1_0007));
    let [cable] = fabric.cables[..] else { panic!("{:?}", fabric.cables) };
    assert_eq!((cable.a.guid, cable.a.port, cable.b.guid), (Guid(0x10), 7, Guid(0x20)));
    assert_eq!(cable.rate, Some(Rate { width: Width::X3, speed: Speed::Opa25 }));
}

#[test]
fn a_plan_may_name_its_nodes_by_their_descriptions() {
    assert_eq!(plan::parse(PLAN).unwrap().value.cables.len(), 1);
    let error = plan::parse(&PLAN.replace("100g", "fast")).unwrap_err();
    assert_eq!(error.line, Some(2));
    assert!(error.cause.contains("a rate such as 100g"), "{error}");
}

#[test]
fn a_damaged_file_is_read_soundly_or_refused_with_its_line() {
    for good in [SNAPSHOT, PLAN] {
        let lines: Vec<&str> = good.lines().collect();
        for index in 0..lines.len() {
            let dropped = [&lines[..index], &lines[index + 1..]].concat().join("\n");
            let repeated = [&lines[..=index], &lines[index..]].concat().join("\n");
            let too_large = good.replace(lines[index], &lines[index].replace("</", "99999999999999999999</"));
            for text in [dropped, repeated, too_large] {
                match topology::parse(&text) {
                    Ok(read) => {
                        let nodes = read.value.nodes_by_guid();
                        let mut ends = read.value.cables.iter().flat_map(|cable| [cable.a, cable.b]);
                        assert!(ends.all(|end| (1..=nodes[&end.guid].port_count).contains(&end.port)), "{text}");
                    }
                    Err(error) => assert!(error.line.is_some(), "{error}"),
                }
            }
        }
    }
    let nested = format!("<Report>{}", "<a>".repeat(200_000));
    assert!(topology::parse(&nested).is_err());
}
