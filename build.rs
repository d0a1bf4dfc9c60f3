//! A small chart takes so little work that loading the program is much of the run. These linker options shorten that.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=benches/startup/order.ld");
    let variable = |name| env::var(name).unwrap_or_default();
    // Another linker may not know them, and the program works without.
    let has_usual_linker = variable("RUSTC_LINKER").is_empty() && variable("CARGO_ENCODED_RUSTFLAGS").is_empty();
    if variable("PROFILE") == "release" && variable("TARGET").ends_with("-linux-gnu") && has_usual_linker {
        // The functions that every run calls lie together, so that a third of the code is mapped.
        println!("cargo::rustc-link-arg-bins=-T{}/benches/startup/order.ld", variable("CARGO_MANIFEST_DIR"));
        // One shared library less to load.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
    }
}
