//! Functions with faults of style. Clippy should say the same of them with `--cfg annotated` as without.
#![forbid(unsafe_code)]
#![allow(dead_code)]

use std::future::ready;
use std::num::ParseIntError;

#[cfg_attr(annotated, nvtx::annotate)]
async fn never_awaits(count: u8, _spare: u8) -> u8 {
    return count;
}

#[cfg_attr(annotated, nvtx::annotate(payload = count, lifetime))]
async fn only_prints(count: u8) {
    assert!(count > 0);
    println!("{}", count);
}

#[cfg_attr(annotated, nvtx::annotate)]
async fn awaits(count: u8, _spare: String, unused: u8, mut unchanged: u8) -> u8 {
    ready(()).await;
    return count + unchanged;
}

#[cfg_attr(annotated, nvtx::annotate(fields(?text, rows)))]
async fn shadows(text: String, (rows, _): (u8, u8), _used: u8) -> Result<u8, ParseIntError> {
    let text = ready(text).await;
    let sum = text.parse::<u8>()? + rows + _used;
    let result = Ok(sum);
    result
}

#[cfg_attr(annotated, nvtx::annotate)]
async fn without_parameters() -> u8 {
    if ready(true).await {
        return 1;
    } else {
        return 2;
    }
}

#[cfg_attr(annotated, nvtx::annotate(end(|sum| payload = sum)))]
async fn ends(count: u8) -> u8 {
    return ready(count).await;
}

#[cfg_attr(annotated, nvtx::annotate(payload = count, end(|sum| fields(sum))))]
fn ends_without_awaiting(count: u8, _spare: u8, unused: u8) -> u8 {
    return count;
}

#[cfg_attr(annotated, nvtx::annotate)]
async fn gives_a_future(count: u8) -> std::future::Ready<u8> {
    ready(ready(count).await)
}

#[cfg_attr(annotated, nvtx::annotate)]
async fn returns_a_future(count: u8) -> std::future::Ready<u8> {
    return ready(ready(count).await);
}

#[cfg_attr(annotated, nvtx::annotate)]
async fn never_returns(count: u8) -> ! {
    loop {
        ready(count).await;
    }
}

#[cfg_attr(annotated, nvtx::annotate)]
async fn gives_nothing((): (), unit: (), text: &str) {
    ready((unit, text)).await;
    return;
}

struct Server(u8);

#[cfg_attr(annotated, nvtx::annotate)]
impl Server {
    async fn borrows(&self, count: u8) -> u8 {
        ready(self.0 + count).await
    }

    async fn consumes(self, count: u8) -> u8 {
        return ready(self.0 + count).await;
    }
}
