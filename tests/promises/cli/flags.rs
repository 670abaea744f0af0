//! Every subcommand and flag, and the values that they take.

use crate::snapshot::{self, Interface, only_grew};
use crate::support::{EXECUTABLE, cargo_nvtx, stdout};

/// Read from the completion script for fish, which unlike `--help` lists the hidden flags too.
#[test]
fn every_subcommand_keeps_its_flags() {
    let script = stdout(&mut cargo_nvtx(EXECUTABLE, "completions fish"), 0);
    let entries = script.split("\ncomplete -c cargo-nvtx -n \"__fish_cargo_nvtx_").skip(1);
    let flags: Interface = entries.filter_map(flag).collect();
    snapshot::hold("flags", &flags, only_grew);
}

/// Reads `using_subcommand report" -s o -l output -d 'Help' -r -f -a "value\t''…"`, where all but one name
/// may be absent. It gives `report --output` and these words: the short form, then `=value` for each
/// possible value, `=*` if there is no list of them, or `switch`.
fn flag(entry: &str) -> Option<(String, Vec<String>)> {
    let (condition, rest) = entry.split_once('"')?;
    let subcommand = condition.strip_prefix("using_subcommand ").unwrap_or("nvtx");
    let (rest, values) = rest.split_once(" -a \"").unwrap_or((rest, ""));
    let names: Vec<_> = rest.split(" -d '").next()?.split_whitespace().collect();
    let name_after = |key, dashes| {
        let position = names.iter().position(|word| *word == key)?;
        Some(format!("{dashes}{}", names[position + 1]))
    };
    let (long, short) = (name_after("-l", "--"), name_after("-s", "-"));
    let name = format!("{subcommand} {}", long.as_ref().or(short.as_ref())?);

    let after_help = rest.rsplit('\'').next()?;
    let mut words: Vec<_> =
        values.lines().map(|line| format!("={}", line.split("\\t").next().unwrap())).collect();
    if words.is_empty() {
        let takes_value = after_help.split_whitespace().any(|word| word == "-r");
        words.push(if takes_value { "=*" } else { "switch" }.to_owned());
    }
    words.extend(short.filter(|_| long.is_some()));
    words.sort();
    Some((name, words))
}

/// Whether these arguments are valid. `--help` ends the parsing, after what precedes it has been checked.
fn parses(arguments: &str) -> bool {
    cargo_nvtx(EXECUTABLE, &format!("{arguments} --help")).output().unwrap().status.success()
}

/// What the completion script does not show: positional arguments, repeats, and the forms of values.
#[test]
fn arguments_keep_their_forms() {
    for (start, values) in [
        ("report a --since", "2 2s 1.5ms 200us 200µs 5ns 1m 1.5min 1h"),
        ("report a b c --until", "2s"),
        ("report a --gaps", "0 5 all"),
        ("report a --rows", "0 5 all"),
        ("report a --device 1 --process", "4000000000"),
        ("report a --format json --format", "text"),
        ("report a -o", "- out.html"),
        ("diff a b --fail-above", "5% 0.5%"),
        ("what-if a --scale k=1 --scale", "k=0 k=0.5 k=2 k=1e-3 a=b=2"),
        ("what-if a --pin --graph r --graph s --no-sync r --no-sync", "s"),
        ("exec --max-size", "4096 500k 500M 8G 8GB 8GiB 1T"),
        ("exec --delay 2s --duration", "500ms"),
        ("exec --domain a --domain", "b"),
        ("exec --sample-rate", "1 10000"),
        ("test filter other -vv -j -1 -F a -F", "b"),
        ("ncu --launch-skip 2 --launch-count", "3 all"),
        ("nsys --tool-arg=--stats=true", "--tool-arg=--wait=all"),
        ("completions", "bash elvish fish powershell zsh"),
    ] {
        for value in values.split(' ') {
            assert!(parses(&format!("{start} {value}")), "`cargo nvtx {start} {value}` is refused");
        }
    }
    for wrong in
        ["report a --since soon", "report a --no-such-flag", "diff a b c", "completions no-such-shell"]
    {
        assert!(!parses(wrong), "`--help` hides that `cargo nvtx {wrong}` is wrong");
    }
}
