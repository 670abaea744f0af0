#[nvtx::annotate]
fn wrong_type() -> u8 {
    "text"
}

#[nvtx::annotate]
async fn wrong_type_later() -> u8 {
    async {}.await;
    "text"
}

fn main() {
    nvtx::mark!("{missing}", domain = UNDEFINED);
}
