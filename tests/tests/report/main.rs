//! The analysis, on recordings from real GPUs, and what the formats make of it.

mod figures;
mod findings;
mod first_screen;
mod formats;
mod job;
mod memory;
mod steps;
mod truths;
mod waits;
mod words;
