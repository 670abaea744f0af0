use nvtx::annotate;

#[annotate]
const fn constant() {}

#[annotate]
struct NotAFunction;

trait Trait {
    #[annotate]
    fn bodiless();
}

#[annotate(colour = "red")]
fn misspelt() {}

#[annotate(generic)]
fn misspelt_flag() {}

#[annotate(domain = "a", domain = "b")]
fn repeated() {}

#[annotate("one", name = "two")]
fn named_twice() {}

#[annotate("name", generics)]
fn no_path() {}

#[annotate(payload = 1, fields(a = 2))]
fn both() {}

#[annotate(payload = 1)]
impl NotAFunction {}

#[derive(nvtx::Category)]
struct NotAnEnum;

#[derive(nvtx::Category)]
enum Phase {
    #[category(title = "x")]
    One,
}

fn main() {
    // The items are still there.
    constant();
    misspelt();

    nvtx::mark!();
    nvtx::mark!("a", payload =);
    nvtx::mark!("a", color = "#12");
    nvtx::mark!("a", fields(1));
    nvtx::counter!("no value");
    nvtx::counter!("a", 1, color = "red");
    nvtx::range!("a", constant());
}
