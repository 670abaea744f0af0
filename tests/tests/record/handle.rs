//! A recording that one thread starts and another stops, as in the manual's debug endpoint.

#[path = "../../programs/debug_endpoint.rs"]
mod recipe;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;
use std::{env, fs, hint, thread};

use nvtx_kit_tests::{root, tools};
use nvtx_profile::Profiler;
use serde_json::{Value, json};

use self::recipe::Profiling;
use crate::budgets::launch;
use crate::cupti::{Machine, outcome};

/// Answers one request. Each has a thread of its own, which ends with it.
fn serve(mut client: TcpStream, profiling: &Profiling) {
    let request: Vec<_> =
        BufReader::new(&client).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let (status, body) = match request[0].split(' ').nth(1).unwrap() {
        "/infer" => nvtx::range!("infer", { (200, launch().to_string()) }),
        path => profiling.answer(path),
    };
    write!(client, "HTTP/1.0 {status} \r\n\r\n{body}").unwrap();
}

#[test]
#[ignore = "`the_manuals_endpoint_records_between_two_requests` runs it"]
fn subject() {
    let (listener, profiling) =
        (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), Arc::new(Profiling::default()));
    let post = |path: &str| {
        let (mut client, mut answer) =
            (TcpStream::connect(listener.local_addr().unwrap()).unwrap(), String::new());
        write!(client, "POST {path} HTTP/1.0\r\n\r\n").unwrap();
        let (accepted, profiling) = (listener.accept().unwrap().0, profiling.clone());
        thread::spawn(move || serve(accepted, &profiling)).join().unwrap();
        client.read_to_string(&mut answer).unwrap();
        answer
    };
    let (start, stop) = ("/debug/profile/start", "/debug/profile/stop");
    let answers = [stop, "/infer", start, "/infer", start, "/infer", stop, start, stop].map(post);
    println!("\n{}", json!({ "answers": answers }));
}

#[test]
#[ignore = "`sampling_goes_on_after_the_starting_thread_has_ended` runs it"]
fn sampled_subject() {
    let recording = thread::spawn(|| Profiler::new().sample().start().unwrap()).join().unwrap();
    let start = Instant::now();
    while start.elapsed().as_millis() < 500 {
        hint::spin_loop();
    }
    println!("\n{}", serde_json::from_str::<Value>(&recording.stop().to_json()).unwrap());
}

fn run(subject: &str) -> Option<Value> {
    let machine = Machine::usual()?;
    Some(outcome(machine.subject(Command::new(env::current_exe().unwrap()), subject).env_remove("RECORDS")).1)
}

#[test]
fn the_manuals_endpoint_records_between_two_requests() {
    let read = |file| fs::read_to_string(root().join(file)).unwrap();
    assert!(read("docs/guide/in-process.md").contains(&read("tests/programs/debug_endpoint.rs")));
    let Some(result) = run("handle::subject") else { return };
    let answers: Vec<_> =
        result["answers"].as_array().unwrap().iter().map(|answer| answer.as_str().unwrap()).collect();
    let statuses: Vec<_> = answers.iter().map(|answer| answer.split(' ').nth(1).unwrap()).collect();
    assert_eq!(statuses, ["409", "200", "200", "200", "409", "200", "200", "200", "200"]);
    let has_two = |name| {
        let mut rows = answers[6].lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        rows.any(|row| row.contains(&name) && row.contains(&"2"))
    };
    assert!(has_two("infer") && has_two("step"), "{}", answers[6]);
    assert!(!answers[8].contains("infer"), "{}", answers[8]);
}

#[test]
fn sampling_goes_on_after_the_starting_thread_has_ended() {
    if let Err(refusal) = nvtx_stacks::probe() {
        return tools::skip(&refusal.to_string());
    }
    let Some(report) = run("handle::sampled_subject") else { return };
    assert!(report["hot_functions"].to_string().contains("sampled_subject"), "{report}");
}
