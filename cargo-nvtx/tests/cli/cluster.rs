//! Many ranks: under a real `mpirun`, and 256 generated ones.

use std::time::Duration;
use std::{env, thread};

use nvtx_kit_tests::{root, tools};
use serde_json::{Value, json};

use crate::support::{EXECUTABLE, Folder, Run, count};

const STEPS: u64 = 4;

#[test]
#[ignore = "not a test, but the program that mpirun starts"]
fn one_rank() {
    let Ok(rank) = env::var("OMPI_COMM_WORLD_RANK") else { return };
    for _ in 0..STEPS {
        nvtx::range!("load", { thread::sleep(Duration::from_millis(if rank == "2" { 200 } else { 1 })) });
        nvtx::range!("compute", { thread::sleep(Duration::from_millis(1)) });
    }
}

/// The rows of a query on the tables in `folder`.
fn duckdb(folder: &Folder, query: &str) -> Option<Value> {
    let mut script = folder.command(tools::installed("venv/bin/python")?);
    Some(
        script
            .arg(root().join("tests/programs/query_parquet.py"))
            .args(["duckdb", "tables", query])
            .ends(0)
            .json(),
    )
}

#[test]
fn mpirun_gives_each_rank_a_file_and_the_report_finds_the_straggler() {
    let Some(mpirun) = tools::program("mpirun") else { return };
    let folder = Folder::plain();
    let mut launch = folder.command(mpirun);
    launch.args(["--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo", "-n", "4"]);
    launch.args([EXECUTABLE, "nvtx", "exec", "--save", "run.nvtx", "--"]).arg(env::current_exe().unwrap());
    launch.args(["--exact", "cluster::one_rank", "--ignored"]).ends(0);
    let files = folder.names().join(" ");
    assert_eq!(files, "run.rank0.nvtx run.rank1.nvtx run.rank2.nvtx run.rank3.nvtx");

    let report = folder.report(&files);
    assert_eq!(count(&report, "load"), 4 * STEPS);
    assert_eq!([&report["straggler"]["rank"], &report["straggler"]["range"]], [&json!(2), &json!("load")]);
    let host = report["ranks"][3]["host"].as_str().unwrap();

    folder.nvtx(&format!("report {files} --format parquet -o tables")).ends(0);
    let query = "SELECT count(DISTINCT rank), min(host), sum(end_ns - start_ns)
        FROM ranges JOIN threads USING (rank, input, pid, tid) WHERE ranges.name = 'load'";
    let Some(rows) = duckdb(&folder, query) else { return };
    assert_eq!(rows, json!([[4, host, report["ranges"][0]["total_ns"]]]));
}

/// A PyTorch trace of a rank that loads for `load` microseconds before each kernel.
fn trace(rank: u32, load: u64) -> Value {
    let event = |category, name, ts, dur, id| {
        let args = json!({"correlation": id, "device": 0, "stream": 7});
        json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": dur, "args": args})
    };
    let events = (1..=STEPS).flat_map(|step| {
        let start = step * (load + 104);
        [
            event("user_annotation", "load", start, load, 0),
            event("cuda_runtime", "cudaLaunchKernel", start + load, 3, step),
            event("kernel", "gemm", start + load + 4, 100, step),
        ]
    });
    json!({"distributedInfo": {"rank": rank}, "traceEvents": events.collect::<Vec<_>>()})
}

#[test]
fn one_of_256_ranks_is_found() {
    let folder = Folder::new();
    for rank in 0..256 {
        folder.write(&format!("{rank}.json"), trace(rank, if rank == 77 { 90 } else { 10 }).to_string());
    }
    let report = folder.report(&folder.names().join(" "));
    assert_eq!(report["ranks"].as_array().unwrap().len(), 256);
    let found = ["rank", "cause", "range", "ns"].map(|key| report["straggler"][key].clone());
    assert_eq!(found, [json!(77), json!("host"), json!("load"), json!((STEPS - 1) * 80_000)]);
}
