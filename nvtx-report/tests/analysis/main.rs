//! The analysis, on captures that are built here and whose answers can be worked out by hand.

mod budgets;
mod build;
mod busy;
mod call_sites;
mod diff;
mod doubts;
mod findings;
mod first_screen;
mod folded;
mod folding;
mod graphs;
mod idle;
mod long_runs;
mod narrowing;
mod oracle;
mod output;
mod parents;
mod predictions;
mod ranges;
mod ranks;
mod replay;
mod samples;
mod simulator;
mod steps;
mod threads;
mod waits;
