//! fabtop against other people's programs. Each test runs the Python file of its name in this folder:
//! `cargo test --test interop -- --ignored --test-threads 2`.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

use std::io::{Write, stderr};
use std::process::Command;

fn run(file: &str) {
    let done = Command::new("python3")
        .args(["-m", "unittest", "-v", file])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop"))
        .env("FABTOP", env!("CARGO_BIN_EXE_fabtop"))
        .output()
        .expect("python3 should be installed");
    // In one piece, since suites run side by side, and past the harness, which would hide the log of one that passes.
    stderr().write_all(&[done.stdout, done.stderr].concat()).unwrap();
    assert!(done.status.success(), "{file} failed");
}

macro_rules! suites {
    ($($name:ident: $needs:literal,)*) => {$(
        #[test]
        #[ignore = $needs]
        fn $name() {
            run(concat!(stringify!($name), ".py"));
        }
    )*};
}

suites! {
    watching: "needs ibsim, OpenSM and infiniband-diags",
    manager: "needs ibsim, OpenSM and infiniband-diags",
    takeover: "needs ibsim, OpenSM and infiniband-diags",
    migration: "needs ibsim, OpenSM and infiniband-diags",
    routing: "needs ibsim and infiniband-diags",
    maintenance: "needs ibsim, OpenSM and infiniband-diags",
    real_clusters: "needs slurmctld and its clients",
    counters: "needs ibsim, OpenSM, infiniband-diags and Prometheus",
    sa: "needs ibsim, OpenSM with osmtest, and infiniband-diags",
    devices: "needs ibsim, OpenSM, infiniband-diags and libibumad's header",
    tenants: "needs ibsim, OpenSM, infiniband-diags and libibumad's header",
    files: "needs ibsim, infiniband-diags and Graphviz",
    simulator: "needs ibsim's client library, OpenSM and infiniband-diags",
    adapter: "needs ibsim, OpenSM, infiniband-diags and libibumad's header",
    captures: "needs ibsim and tshark",
    physical: "needs ibsim's client library, infiniband-diags and mstflint",
    omni_path: "needs opa-fm, its tools, tshark, and the headers of libibumad and libibverbs",
    hosts: "needs QEMU, Debian's kernel with its headers, OpenSM and infiniband-diags: run .ci/kernel-setup",
    kernel: "needs QEMU, Debian's kernel and the verbs libraries: run .ci/kernel-setup",
}
