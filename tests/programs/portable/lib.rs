//! A `no_std` crate shared by host and device. Each line that ends in a comment is an error on a GPU.
#![no_std]
#![deny(warnings)]

pub static DOMAIN: nv::Domain = nv::Domain::new("probe domain");

#[derive(nv::Category)]
pub enum Phase {
    Only,
}

#[cfg(feature = "annotated")]
#[nv::annotate] // refused
pub fn probe_function(count: u32) {
    let _range = nv::range!("probe range", domain = DOMAIN, category = Phase::Only); // refused
    nv::mark!("probe mark {count}", fields(count)); // refused
    nv::start!("probe span").end(); // refused
    nv::counter!("probe counter", count); // refused
    let _task = nv::task!("probe task"); // refused
    nv::end!(_range, fields(counts = [Some(count)], ?count)); // refused
}

#[cfg(feature = "annotated")]
#[nv::annotate(end(|count| payload = count))] // refused
pub async fn probe_future(count: u32) -> u32 {
    core::future::ready(count).await
}

#[cfg(feature = "mistyped")]
pub fn mistyped() {
    nv::mark!("probe", payload = "not a number");
}
