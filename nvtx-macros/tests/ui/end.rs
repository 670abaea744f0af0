use nvtx::{FutureExt, annotate, end, range, task};

struct Reply;

#[annotate(end(payload = 1))]
fn no_name_for_the_result() {}

#[annotate(end(|result| result.len()))]
fn neither_payload_nor_fields() {}

#[annotate(end(|_| payload = 1))]
#[track_caller]
fn tracks_its_caller() {}

#[annotate(end(|_| payload = 1))]
impl Reply {}

#[annotate(end(|_| fields(text)))]
fn reads_what_the_body_took(text: String) {}

fn main() {
    end!(range!("a"));
    end!(range!("a"), payload = 1, fields(b = 2));
    end!(range!("a"), fields());
    end!(range!("a"), payload = "text");
    end!(range!("a"), fields(reply = Reply));
    end!(range!("a"), fields(reply = ?Reply));
    end!(async {}.annotate(task!("a")), payload = 1);
    end!(async {}, |_| payload = 1);
    let _range = range!("a", end(|_| payload = 1));
}
