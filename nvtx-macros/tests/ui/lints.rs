//! The user's own mistakes still warn, in the user's own code.
#![forbid(unused)]

#[nvtx::annotate]
fn plain(unused: u8, mut never_changed: u8) -> u8 {
    "1".parse::<u8>();
    never_changed
}

#[nvtx::annotate(payload = only_in_options)]
async fn later(unused: u8, mut never_changed: u8, only_in_options: u8) -> u8 {
    return async { never_changed }.await;
    0
}

#[nvtx::annotate]
fn never_called() {}

fn main() {
    plain(0, 0);
    drop(later(0, 0, 0));
    nvtx::range!("dropped at once");
    nvtx::start!("dropped at once");
}
