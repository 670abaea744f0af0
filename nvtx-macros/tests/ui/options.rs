const RED: &str = "red";

fn main() {
    nvtx::mark!("a", payload = "text");
    nvtx::mark!("a", color = RED);
    nvtx::mark!("a", category = 1_usize);
}
