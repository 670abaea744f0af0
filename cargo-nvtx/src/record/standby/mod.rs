//! `--standby`, `cargo nvtx capture` and the flight recorder: recording a program that is already running.
//!
//! | module | job |
//! | --- | --- |
//! | this one | runs the program, ready to be recorded |
//! | `capture` | the command that finds it, and asks for a window |
//! | `window` | records one |
//! | `flight` | waits for slow calls, and limits how many are saved |
//! | `slow_call` | the process that saves one |

pub(crate) mod capture;
mod flight;
pub(crate) mod slow_call;
mod window;

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{process, thread};

use nvtx_record::{STANDBY_VARIABLE, Standby, Trigger};

use super::{Recording, displaced_tool, run_all};
use crate::exit::{Context, Error, Exit, Result};
use crate::program::{Program, Runner};
use crate::{terminal, values};
use flight::Flight;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Recording on demand")]
pub(super) struct OnDemand {
    /// Record nothing until `cargo nvtx capture` asks for a window
    #[arg(long)]
    pub(super) standby: bool,
    /// Keep the last seconds of ranges, and save them when a call is slow, as in 'request>20ms'
    #[arg(long, value_name = "RANGE>TIME", value_parser = values::trigger, requires = "standby")]
    when: Option<Trigger>,
    /// Save at most this many slow calls [default: 10]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), requires = "when")]
    max_saves: Option<u32>,
    /// After saving a slow call, ignore others for this long [default: 1min]
    #[arg(long, value_name = "TIME", value_parser = values::time, requires = "when")]
    cooldown: Option<Duration>,
}

impl Recording {
    /// Refuses the options that would have no effect under `--standby`.
    pub(super) fn check_standby(&self) -> Result {
        let Self { results, scope, sampling, on_demand, .. } = self;
        let has_recording_options =
            results.save.is_some() || sampling.rate().is_some() || *scope != Default::default();
        let complaint = if !on_demand.standby {
            return Ok(());
        } else if results.view != Default::default() {
            "--standby makes no report of its own; give the output and narrowing options to `cargo nvtx capture`"
        } else if on_demand.when.is_none() && has_recording_options {
            "--standby records nothing by itself; give the recording options to `cargo nvtx capture`, or add --when"
        } else if scope.chooses_ranges() {
            "the flight recorder keeps every range, so --when cannot be used with --domain or --inside"
        } else {
            return Ok(());
        };
        Err(Error::Usage(complaint.into()))
    }

    pub(super) fn stand_by(&self, programs: &[Program], library: &Path, keep_going: bool) -> Result<Exit> {
        let mut runner = Runner::new(programs)?;
        let standby = Standby::create(self.on_demand.when.as_ref()).context("cannot stand by")?;
        let flight =
            self.on_demand.when.as_ref().map(|trigger| Flight::new(&standby, trigger, self)).transpose()?;
        displaced_tool(library).inspect(|displaced| terminal::warning(displaced));
        terminal::status(
            "Standing by",
            format_args!("for `cargo nvtx capture {} --duration 5s`", process::id()),
        );
        thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            if let Some(flight) = flight {
                let thread = thread::Builder::new().spawn_scoped(scope, move || flight.watch(&ended));
                thread.context("cannot start the flight recorder")?;
            }
            run_all(&mut runner, programs, library, (STANDBY_VARIABLE, &standby.path()), keep_going)
                .map(Exit::Like)
        })
    }
}
