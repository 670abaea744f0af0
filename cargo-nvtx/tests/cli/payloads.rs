//! Structured payloads from C, in the form that NCCL gives them.

use nvtx_kit_tests::tools;
use serde_json::{Value, json};

use crate::support::{Folder, Run, assert_warns};

fn range<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["ranges"].as_array().unwrap().iter().find(|range| range["name"] == name).unwrap()
}

fn last_fields(report: &Value, name: &str) -> Option<Value> {
    Some(serde_json::from_str(range(report, name)["payload_last"].as_str()?).unwrap())
}

#[track_caller]
fn assert_message_sizes(report: &Value) {
    let sizes =
        ["min", "max", "sum"].map(|key| range(report, "ncclAllReduce")[format!("payload_{key}")].as_f64());
    assert_eq!(sizes, [1024.0, 4096.0, 7168.0].map(Some));
}

#[test]
fn nccls_ranges_have_their_message_sizes_and_no_warning() {
    let folder = Folder::new();
    let Some(program) = folder.compile("collectives") else { return };
    folder.nvtx("exec -o run.json --").arg(program).ends(0);
    let report = folder.json("run.json");
    assert_message_sizes(&report);
    let call =
        json!({"NCCL communicator ID": u64::MAX, "Message size [bytes]": 4096, "Reduction operation": "Max"});
    assert_eq!(last_fields(&report, "ncclAllReduce"), Some(call));
    assert_eq!(
        last_fields(&report, "ncclCommInitRank"),
        Some(json!({"a \"rank\"\n": -3, "share": 0.5, "3": 2.0}))
    );
    assert_eq!(report["warnings"], json!([]));
}

#[test]
fn so_do_those_that_nsight_systems_records() {
    let folder = Folder::plain();
    let (Some(program), Some(nsys)) = (folder.compile("collectives"), tools::program("nsys")) else { return };
    folder.nvtx("nsys -o run.json --exec --").arg(program).env("NVTX_KIT_NSYS", nsys).ends(0);
    assert_message_sizes(&folder.json("run.json"));
}

#[test]
fn what_cannot_be_read_is_left_out_with_a_warning() {
    let folder = Folder::new();
    let Some(program) = folder.compile("collectives") else { return };
    folder.nvtx("exec -o run.json --").arg(program).arg("more").ends(0);
    let report = folder.json("run.json");
    assert_eq!(last_fields(&report, "in part"), Some(json!({"first": 1, "last": 3})));
    assert_eq!(
        (last_fields(&report, "not at all"), &range(&report, "not at all")["count"]),
        (None, &json!(2))
    );
    assert_warns(&report, "only numbers and enums are kept");
}
