//! Cargo's own options, declared so that help, completions and typos work as they do for ours.

use std::ffi::OsString;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

/// The long name, the short one, the value's name if it takes one, and the help if it is worth listing.
type Flag = (&'static str, Option<char>, Option<&'static str>, Option<&'static str>);

const FLAGS: &[Flag] = &[
    ("package", Some('p'), Some("SPEC"), Some("The package to build")),
    ("bin", None, Some("NAME"), Some("The binary to build")),
    ("example", None, Some("NAME"), Some("The example to build")),
    ("test", None, Some("NAME"), Some("The test target to build")),
    ("bench", None, Some("NAME"), Some("The benchmark target to build")),
    ("features", Some('F'), Some("FEATURES"), Some("The features to turn on")),
    ("profile", None, Some("NAME"), Some("The profile to use as it is, instead of release with line tables")),
    ("manifest-path", None, Some("PATH"), Some("The Cargo.toml to use. Cargo's other options work too")),
    ("all", None, None, None),
    ("all-features", None, None, None),
    ("all-targets", None, None, None),
    ("benches", None, None, None),
    ("bins", None, None, None),
    ("color", None, Some("WHEN"), None),
    ("config", None, Some("KEY=VALUE"), None),
    ("doc", None, None, None),
    ("examples", None, None, None),
    ("exclude", None, Some("SPEC"), None),
    ("frozen", None, None, None),
    ("future-incompat-report", None, None, None),
    ("ignore-rust-version", None, None, None),
    ("jobs", Some('j'), Some("N"), None),
    ("keep-going", None, None, None),
    ("lib", None, None, None),
    ("locked", None, None, None),
    ("message-format", None, Some("FORMAT"), None),
    ("no-default-features", None, None, None),
    ("no-fail-fast", None, None, None),
    ("no-run", None, None, None),
    ("offline", None, None, None),
    ("quiet", Some('q'), None, None),
    ("release", Some('r'), None, None),
    ("target", None, Some("TRIPLE"), None),
    ("target-dir", None, Some("PATH"), None),
    ("tests", None, None, None),
    ("timings", None, None, None),
    (UNSTABLE, Some('Z'), Some("FLAG"), None),
    ("verbose", Some('v'), None, None),
    ("workspace", None, None, None),
];

/// Stands for `-Z`, which has no long name.
const UNSTABLE: &str = "unstable";

/// The options to hand on to cargo.
#[derive(Clone, Debug, Default)]
pub(crate) struct Flags(Vec<(&'static str, Option<OsString>)>);

impl Flags {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has_any(&self, names: &[&str]) -> bool {
        self.0.iter().any(|(name, _)| names.contains(name))
    }

    pub(super) fn values(&self, wanted: &str) -> impl Iterator<Item = &OsString> {
        self.0.iter().filter(move |(name, _)| *name == wanted).filter_map(|(_, value)| value.as_ref())
    }

    pub(super) fn words(&self) -> impl Iterator<Item = OsString> {
        self.0.iter().map(|(name, value)| {
            let mut word = OsString::from(match (*name, value) {
                (UNSTABLE, _) => "-Z".to_owned(),
                (_, Some(_)) => format!("--{name}="),
                (_, None) => format!("--{name}"),
            });
            word.extend(value.as_deref());
            word
        })
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.iter().map(|&(name, short, value, help)| {
            let flag = Arg::new(name).long((name != UNSTABLE).then_some(name)).short(short);
            let flag = flag.help(help).hide(help.is_none()).help_heading("Cargo options");
            match value {
                Some(value) => flag
                    .action(ArgAction::Append)
                    .value_name(value)
                    .value_parser(value_parser!(OsString))
                    .allow_negative_numbers(true),
                None => flag.action(ArgAction::Count),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for &(name, _, value, _) in FLAGS {
            if value.is_some() {
                let values = matches.get_many::<OsString>(name).into_iter().flatten();
                given.extend(values.map(|value| (name, Some(value.clone()))));
            } else {
                given.extend((0..matches.get_count(name)).map(|_| (name, None)));
            }
        }
        Ok(Self(given))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
